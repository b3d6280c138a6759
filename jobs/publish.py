"""Figures to the warehouse, under spark-submit. It takes the arguments of `medsent publish`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["publish", *sys.argv[1:]])
