"""Posts to topics, under spark-submit. It takes the arguments of `medsent topics`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["topics", *sys.argv[1:]])
