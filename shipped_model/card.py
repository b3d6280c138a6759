"""The figures of the model card: `python -m shipped_model.card [BUNDLE]`."""

import sys
from itertools import product

import numpy as np
import opencc
import pandas as pd

from benchmarks.data import DATA, examples, table
from medsent_spark import load_model
from medsent_spark.sentiment.cpu.scorer import CpuScorer
from medsent_spark.sentiment.explain import explain
from medsent_spark.sentiment.model import Model, softmax
from medsent_spark.sentiment.networks import Network
from medsent_spark.sentiment.torch_scorer import TorchScorer
from medsent_spark.text.clean import clean
from medsent_spark.training.evaluate import joined, predictions
from medsent_spark.training.metrics import Predictions, calibration_error, macro_f1, paired_difference, summary
from shipped_model.mix import BEHAVIOUR_SUITES, CLASSES, PROBABILITIES, SET_APART, labelled


def beside_bert(model: Model) -> None:
    """BERT's figure is the mean of its three seeds, and the paired interval is against the median one."""
    baseline, parts = pd.read_parquet(DATA / "teacher" / "bert_on_dev.parquet").sort_values("row"), []
    for name in SET_APART:
        rows = table(name, "dev")
        parts.append(ours := predictions(model, examples(rows)))
        seeds = sorted(
            (
                Predictions(CLASSES, ours.truth, seed[PROBABILITIES].fillna(0).to_numpy())
                for _, seed in baseline[baseline.set == name].groupby("seed")
            ),
            key=macro_f1,
        )
        found, paired = summary(ours), paired_difference(ours, seeds[1])
        print(
            f"{name}: {100 * found['macro_f1']:.1f} {_points(found['macro_f1_interval'])}, "
            f"BERT {100 * np.mean([macro_f1(seed) for seed in seeds]):.1f}, "
            f"paired {_points(paired['macro_f1_interval'])}, unscored {found['unscored']}, "
            f"absent class wins {found['absent_class_wins']}"
        )
        own = np.flatnonzero([not ((post := clean(text)).text and post.quoted) for text in rows.text])
        if len(own) < 0.99 * len(rows):
            print(
                f"  without reposts that add words: {100 * macro_f1(ours.take(own)):.1f}, "
                f"BERT {100 * np.mean([macro_f1(seed.take(own)) for seed in seeds]):.1f}"
            )
    print(
        f"mean {100 * np.mean([macro_f1(part) for part in parts]):.2f}, "
        f"calibration error {calibration_error(joined(parts)):.3f}"
    )


def behaviour(model: Model) -> None:
    for file, script in product(BEHAVIOUR_SUITES, ("t2s", "s2tw")):
        suite = pd.read_csv(file, sep="\t")
        right = suite.label == model.predict(suite.text.map(opencc.OpenCC(script).convert))["label"].to_pylist()
        print(f"{file.stem}, {script}: {right.mean():.1%} of {len(suite)}; wrong: {' '.join(suite.text[~right])}")
    letters = pd.read_csv(DATA / "dumps" / "doctor_letters_no_header" / "letters.csv", header=None)
    is_taught = letters[9].isin(
        pd.read_parquet(DATA / "teacher" / "scored_texts.parquet").query("set == 'doctor_letters'").text
    )
    # A stock phrase such as 很好 is written to many doctors, and does not make them trained on.
    unseen = letters[~letters[0].isin(letters[0][is_taught & ~letters[9].duplicated(keep=False)])]
    labels = model.predict(unseen[9])["label"].to_pandas()
    print(
        f"letters to {unseen[0].nunique()} doctors not trained on: "
        f"{(labels == 'positive').mean():.1%} of {len(unseen)} positive"
    )


def explanations(model: Model) -> None:
    """How far the chosen class's probability falls without the named words, and without as many random ones."""
    texts, random, falls = (
        labelled(DATA, "dev").text.sample(600, random_state=0).tolist(),
        np.random.default_rng(0),
        [],
    )
    for segmented, named in zip(model.tokenizer.segment(texts), explain(model, texts).to_pylist(), strict=True):
        tokens = segmented.split()
        if named and len(set(tokens)) >= 10:
            choices = (
                [],
                [each["word"] for each in named],
                random.choice(sorted(set(tokens)), len(named), replace=False),
            )
            logits = model.classifier.logits(
                [" ".join(token for token in tokens if token not in removed) for removed in choices]
            ).values
            chosen = softmax(logits / model.bundle.temperature)[:, logits[0].argmax()]
            falls.append(chosen[0] - chosen[1:])
    print("fall without the named words {:.3f}, without random ones {:.3f}".format(*np.mean(falls, axis=0)))


def fast_paths(model: Model) -> None:
    classifier, weights = model.classifier, model.bundle.weights
    texts = classifier.vocabulary.encode(list(filter(None, model.tokenizer.segment(labelled(DATA, "dev").text)))).clip(
        classifier.shape.max_tokens
    )
    reference = softmax(
        TorchScorer(Network.from_weights("ac-bilstm", classifier.shape, weights)).logits(texts)
        / model.bundle.temperature
    )
    for kind in ("int8", "float"):
        fast = softmax(CpuScorer(weights, kind).logits(texts) / model.bundle.temperature)
        print(
            f"{kind} against fp32: labels agree on {(fast.argmax(1) == reference.argmax(1)).mean():.2%}, "
            f"mean difference {np.abs(fast - reference).mean():.5f}"
        )


def _points(interval: list[float]) -> str:
    return f"({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


if __name__ == "__main__":
    shipped = load_model(*sys.argv[1:2], device="cpu")
    for part in (beside_bert, behaviour, explanations, fast_paths):
        part(shipped)
