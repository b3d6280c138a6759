"""The checks of a deployment, under spark-submit. It takes the arguments of `medsent doctor`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["doctor", *sys.argv[1:]])
