"""Posts to scores, under spark-submit. It takes the arguments of `medsent score`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["score", *sys.argv[1:]])
