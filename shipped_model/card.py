"""The figures of the model card: `python -m shipped_model.card [BUNDLE]`.

The teacher's stand beside them where `make model` has left it.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np
import opencc
import pandas as pd

from benchmarks.data import DATA, examples, table
from medsent_spark import load_model
from medsent_spark.sentiment.codebook import KIND, SERIOUS
from medsent_spark.sentiment.cpu.scorer import CpuScorer
from medsent_spark.sentiment.explain import explain
from medsent_spark.sentiment.model import Model
from medsent_spark.sentiment.networks import Network
from medsent_spark.sentiment.torch_scorer import TorchScorer
from medsent_spark.training.evaluate import judged, predictions
from medsent_spark.training.fit import fastest_precision
from medsent_spark.training.head_metrics import head_summary, headlines
from medsent_spark.training.metrics import calibration_error, macro_f1
from shipped_model.build import WORK
from shipped_model.sources import (
    BEHAVIOUR_SUITES,
    LABELLED_BY_PEOPLE,
    coded,
    coded_examples,
    coded_for_training,
    is_among,
    own_words,
    scored_texts,
    set_apart,
)

Figures = Iterator[tuple[str, float | None]]


def figures(model: Model) -> dict[str, float | None]:
    """All are fractions."""
    splits = {"dev": coded("dev"), "set apart": set_apart("train"), "invented": set_apart("invented")}
    with fastest_precision():
        found = {f"{split}: {name}": value for split, rows in splits.items() for name, value in _on_coded(model, rows)}
        return found | dict(_on_peoples_labels(model)) | {"unseen letters positive": _letters_positive(model)}


def _on_coded(model: Model, rows: pd.DataFrame) -> Figures:
    label, answers = judged(model, coded_examples(_as_read_by(model, rows)))
    heads = head_summary(answers)
    yield "sentiment macro_f1", macro_f1(label)
    yield from headlines(heads).items()
    if (on_weibo := rows.source.str.startswith("weibo").to_numpy()).any():
        yield "voice_f1 on Weibo", head_summary(answers.filter(on_weibo))[KIND]["voice"]["f1"]
    yield "kind accuracy", heads[KIND]["accuracy"]
    yield from ((f"flags' {name}", heads[SERIOUS]["flagged"][name]) for name in ("precision", "recall"))
    if (is_complaint := ((rows.source == "message_board") & (rows.label == "negative")).to_numpy()).any():
        yield "message-board complaints negative", (label.labels == label.truth)[is_complaint].mean()
    yield "sentiment calibration error", calibration_error(label)
    yield "voice calibration error", heads[KIND]["voice_calibration_error"]
    yield "serious calibration error", heads[SERIOUS]["calibration_error"]
    yield from ((f"{name} f1", each["f1"]) for name, each in heads["aspects"]["classes"].items())


def _on_peoples_labels(model: Model) -> Figures:
    for name in LABELLED_BY_PEOPLE:
        yield f"{name} macro_f1", macro_f1(predictions(model, examples(_as_read_by(model, table(name, "dev")))))


def _letters_positive(model: Model) -> float:
    labels = model.predict(_as_read_by(model, unseen_letters()).text)["label"].to_pandas()
    return (labels.dropna() == "positive").mean()


def unseen_letters() -> pd.DataFrame:
    """Thank-you letters that no model here was trained on."""
    letters = pd.read_csv(DATA / "dumps" / "doctor_letters_no_header" / "letters.csv", header=None)
    letters = letters.rename(columns={9: "text"}).dropna(subset="text")
    seen = pd.concat(
        [scored_texts().query("set == 'doctor_letters'"), coded_for_training().query("source == 'letters'")]
    )
    return letters[~is_among(letters, seen.text.tolist())]


def _as_read_by(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(text=own_words(rows.text)) if model.bundle.architecture == "bert" else rows


def behaviour(model: Model) -> None:
    for file, script in product(BEHAVIOUR_SUITES, ("t2s", "s2tw")):
        suite = pd.read_csv(file, sep="\t")
        right = suite.label == model.predict(suite.text.map(opencc.OpenCC(script).convert))["label"].to_pylist()
        print(f"{file.stem}, {script}: {right.mean():.1%} of {len(suite)}; wrong: {' '.join(suite.text[~right])}")


def explanations(model: Model) -> None:
    """How far the chosen class's probability falls without the named words, and without as many random ones."""
    texts, random, falls = (
        coded("dev").text.sample(600, random_state=0).tolist(),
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
            probabilities = model.class_probabilities(logits)
            chosen = probabilities[:, probabilities[0].argmax()]
            falls.append(chosen[0] - chosen[1:])
    print("fall without the named words {:.3f}, without random ones {:.3f}".format(*np.mean(falls, axis=0)))


def fast_paths(model: Model) -> None:
    """How often each decision of the fast scorer is that of the fp32 torch network."""
    weights, texts, rescored = model.bundle.weights, coded("dev").text, Model(model.bundle, "cpu")

    def decisions(scorer: CpuScorer | TorchScorer) -> pd.DataFrame:
        rescored.classifier.scorer = scorer
        return rescored.predict(texts).select(["label", "kind", "aspect_labels", "serious"]).to_pandas().astype(str)

    reference = decisions(TorchScorer(Network.from_weights("ac-bilstm", model.classifier.shape, weights)))
    for kind in ("int8", "float"):
        print(f"{kind} against fp32:", (decisions(CpuScorer(weights, kind)) == reference).mean().round(4).to_dict())


def main() -> None:
    models = {"student": load_model(*sys.argv[1:2], device="cpu")}
    if (WORK / "teacher").exists():
        models["teacher"] = load_model(WORK / "teacher")
    print(models["student"].version, f"and {len(unseen_letters()):,} unseen letters")
    print((100 * pd.DataFrame({name: figures(model) for name, model in models.items()})).round(1).to_string())
    for part in (behaviour, explanations, fast_paths):
        part(models["student"])


if __name__ == "__main__":
    main()
