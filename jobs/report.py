"""Figures to the report, under spark-submit. It takes the arguments of `medsent report`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
