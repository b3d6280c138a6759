"""Labelled texts to a model, under spark-submit. It takes the arguments of `medsent train`."""

import sys

from medsent_spark.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
