"""Erasure of posts, under spark-submit. It takes the arguments of `medsent erase`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["erase", *sys.argv[1:]])
