"""The whole night, under spark-submit. It takes the arguments of `medsent run`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
