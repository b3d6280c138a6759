"""Compaction and vacuum, under spark-submit. It takes the arguments of `medsent maintain`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["maintain", *sys.argv[1:]])
