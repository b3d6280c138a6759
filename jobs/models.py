"""Changes to a lake's model, under spark-submit. It takes the arguments of `medsent models`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["models", *sys.argv[1:]])
