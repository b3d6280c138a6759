"""Files to posts, under spark-submit. It takes the arguments of `medsent ingest`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["ingest", *sys.argv[1:]])
