"""An archive's posts of some days, under spark-submit. It takes the arguments of `medsent backfill`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["backfill", *sys.argv[1:]])
