"""Scores and topics to figures, under spark-submit. It takes the arguments of `medsent measure`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["measure", *sys.argv[1:]])
