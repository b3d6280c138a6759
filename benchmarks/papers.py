"""The three papers' experiments, on public data: `python -m benchmarks.papers EXPERIMENT`."""

import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import DATA, examples, table
from medsent_spark.sentiment.model import Model
from medsent_spark.sentiment.shape import NETWORKS, Shape
from medsent_spark.text.settings import TextSettings
from medsent_spark.text.tokenizer import tokenizer_for
from medsent_spark.text.vocabulary import Vocabulary
from medsent_spark.training.compare import Trial, run
from medsent_spark.training.evaluate import joined, predictions, repeated, site_folds
from medsent_spark.training.metrics import Predictions, macro_f1, paired_difference, summary
from medsent_spark.training.plan import LexiconPlan, Plan, SvmPlan
from medsent_spark.training.recipe import PRESETS, Recipe, VectorRecipe
from medsent_spark.training.train import train
from medsent_spark.training.word2vec import train_vectors

CHINESE, ENGLISH = TextSettings(), TextSettings("en")
HALF_WIDTH = Shape(first_lstm=64, second_lstm=32, attention=32, max_tokens=256)
SCRATCH = tempfile.TemporaryDirectory()


def show(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{100 * cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def accuracy(answers: Predictions) -> float:
    return float((answers.labels == answers.truth).mean())


def with_vectors(recipe: Recipe, texts: Iterable[str], settings: TextSettings) -> Recipe:
    """Train word vectors once, for all the runs that are compared."""
    segmented = tokenizer_for(settings).segment(texts)
    vocabulary = Vocabulary.learn(segmented, recipe.vectors.max_words, recipe.vectors.min_count)
    vectors = train_vectors(segmented, vocabulary, recipe.shape.embedding, recipe.vectors, 0, lambda *_: None)
    path = Path(tempfile.mkdtemp(dir=SCRATCH.name), "vectors.txt")
    rows = (
        f"{word} {' '.join(map(str, vector.round(4)))}\n"
        for word, vector in zip(vocabulary.words, vectors, strict=True)
    )
    path.write_text("".join(rows), "utf-8")
    return replace(recipe, vectors=replace(recipe.vectors, path=str(path)))


def trial(name: str) -> Trial:
    return Trial(examples(table(name, "train")), examples(table(name, "dev")))


def imdb_trial(most: int | None = None) -> Trial:
    rest, dev = examples(table("imdb", "train")).set_aside(2500, seed=0)
    return Trial(rest.take(np.random.default_rng(0).permutation(len(rest))[:most]), dev)


def networks(*names: str) -> None:
    """Table 1's settings, three seeds. Macro-F1 on dev."""
    for name in names or ("hospital_reviews", "chnsenticorp"):
        data = trial(name)
        recipe = with_vectors(PRESETS["paper"], data.train.texts, CHINESE)
        seeds = {}
        for network in NETWORKS:
            seeds[network] = run(Plan(network, recipe=recipe), [data], seeds=3).by_seed
            scores = [macro_f1(part) for part in seeds[network]]
            show(name, network, float(np.mean(scores)), *scores)
        gains = [paired_difference(*pair) for pair in zip(seeds["ac-bilstm"], seeds["bilstm"], strict=True)]
        show(
            name,
            "ac-bilstm less bilstm",
            *(f"{100 * gain['macro_f1']:+.1f} (p={gain['p_value']:.2f})" for gain in gains),
        )


def input_size(*names: str) -> None:
    """Dev accuracy of a half-width AC-BiLSTM by max_tokens. imdb is cut to 6,000 training reviews."""
    sizes = {"hospital_reviews": (10, 25, 50, 100, 300), "sst2": (5, 10, 20, 30, 60), "imdb": (75, 150, 300, 500, 900)}
    for name in names or sizes:
        data = imdb_trial(6000) if name == "imdb" else trial(name)
        settings = CHINESE if name == "hospital_reviews" else ENGLISH
        recipe = with_vectors(Recipe(epochs=4), data.train.texts, settings)
        lengths = np.array([len(text.split()) for text in tokenizer_for(settings).segment(data.train.texts)])
        for size in sizes[name]:
            plan = Plan(text=settings, recipe=replace(recipe, shape=replace(HALF_WIDTH, max_tokens=size)))
            show(name, size, float((lengths <= size).mean()), accuracy(run(plan, [data]).by_seed[0]))


def aleim() -> None:
    """Accuracy on 400 balanced reviews: the mean of five draws, and the median of their p-values."""
    pool, dev = table("hospital_reviews", "train"), table("hospital_reviews", "dev")
    test = examples(dev.groupby("label").sample(200, random_state=0))
    lexicon = LexiconPlan((DATA / "wordlists" / "ntusd_positive.txt",), (DATA / "wordlists" / "ntusd_negative.txt",))
    for positive, negative in ((70, 30), (100, 50), (120, 80), (180, 120)):
        draws = [Trial(examples(_sample(pool, positive, negative, seed)), test) for seed in range(5)]
        answers = {
            method: [run(Plan(method, lexicon=lexicon), [draw]).by_seed[0] for draw in draws]
            for method in ("aleim", "lexicon", "aleim-idf", "aleim-svm")
        }
        for method, parts in answers.items():
            tests = [paired_difference(*pair)["p_value"] for pair in zip(answers["aleim"], parts, strict=True)]
            show(positive + negative, method, accuracy(joined(parts)), f"p={np.median(tests):.4f}")


def svm_against_bert(*parts: str) -> None:
    """Macro-F1 on dev, with the training reviews thinned to one negative in sixteen. BERT's run is cut short."""
    pool = table("hospital_reviews", "train")
    positives = int((pool.label == "positive").sum())
    data = Trial(examples(_sample(pool, positives, positives // 15, 0)), trial("hospital_reviews").test)
    words = {"word": 3, "pos": 3, "lemma": 1}
    feature_sets = {
        "words, tags and lemmas, presence": SvmPlan(words, "presence"),
        "mean embeddings": SvmPlan({}, embeddings=True),
        "both (the paper's best)": SvmPlan(words, "presence", embeddings=True),
        "words, mutual information": SvmPlan({"word": 2}, "mi"),
        "characters, TF-IDF": SvmPlan(),
    }
    plans = {}
    if parts != ("bert",):
        recipe = with_vectors(Recipe(), pool.text, CHINESE)
        # As in the paper, the classes are not weighted. Rows have unit length here, which takes a larger C.
        plans |= {
            name: Plan("svm", recipe=recipe, svm=replace(svm, balanced=False, c=10))
            for name, svm in feature_sets.items()
        }
        plans["characters, TF-IDF, weighted classes (default)"] = Plan("svm")
    if parts != ("svm",):
        plans["bert-base-chinese"] = Plan("bert", recipe=replace(PRESETS["bert"], epochs=2, shape=Shape(max_tokens=64)))
    for name, plan in plans.items():
        outcomes = [run(replace(plan, oversample=times), [data]) for times in (1, 4)]
        show(name, *(macro_f1(outcome.by_seed[0]) for outcome in outcomes), f"{outcomes[0].texts_per_second:.0f}/s")


def sites() -> None:
    """The default SVM on each hospital, having learned from the others."""
    reviews = examples(pd.concat([table("hospital_reviews", split) for split in ("train", "dev")]))
    trials = [Trial(reviews.take(rest), reviews.take(site)) for rest, site in site_folds(reviews)]
    parts = [run(Plan("svm"), [one]).by_seed[0] for one in trials]
    scores = [macro_f1(part) for part in parts if len(part.truth) >= 50]
    show(
        f"{len(parts)} sites, pooled",
        macro_f1(joined(parts)),
        f"{len(scores)} of 50 reviews or more",
        min(scores),
        max(scores),
    )


def benchmarks(*words: str) -> None:
    """AC-BiLSTM's accuracy on three standard sets. With the word `test`, also on their test splits."""
    for name in [word for word in words if word != "test"] or ("chnsenticorp", "sst2", "imdb"):
        data = imdb_trial() if name == "imdb" else trial(name)
        learn_from = examples(table("sst2", "train_phrases")) if name == "sst2" else data.train
        plan, seeds = _benchmark_plan(name, learn_from.texts)
        plans = [replace(plan, recipe=replace(plan.recipe, seed=seed)) for seed in range(seeds)]
        # Calibration does not change accuracy, so it shares dev, and no training text is set aside.
        models = [Model(train(learn_from, each, data.test, data.test)) for each in plans]
        on_dev = [accuracy(predictions(model, data.test)) for model in models]
        model = models[np.argmax(on_dev)]
        show(name, "dev, by seed", *(f"{100 * score:.2f}" for score in on_dev))
        if "test" in words:
            test = examples(table(name, "test"))
            answers, again = predictions(model, test), repeated(test.texts, learn_from.texts)
            band = "-".join(f"{100 * end:.1f}" for end in summary(answers)["accuracy_interval"])
            show(
                name, "test", accuracy(answers), band, f"without {again.sum()} repeats", accuracy(answers.take(~again))
            )


def _benchmark_plan(name: str, texts: list[str]) -> tuple[Plan, int]:
    """And how many seeds dev chooses among. The word vectors see no dev or test text."""
    if name == "chnsenticorp":
        recipe = Recipe(HALF_WIDTH, VectorRecipe(min_count=6, epochs=10), epochs=10, patience=10, dropout=0.4)
        return Plan(recipe=with_vectors(recipe, [*texts, *table("shopping", "train").text], CHINESE)), 3
    if name == "sst2":
        recipe = Recipe(HALF_WIDTH, VectorRecipe(max_words=40_000), epochs=4, batch_size=128, dropout=0.5)
        recipe = with_vectors(recipe, [*table("sst2", "train").text, *table("imdb", "train").text], ENGLISH)
        return Plan(text=ENGLISH, recipe=recipe), 3
    recipe = Recipe(replace(HALF_WIDTH, max_tokens=400), VectorRecipe(max_words=30_000), epochs=3)
    return Plan(text=ENGLISH, recipe=recipe), 1


def _sample(pool: pd.DataFrame, positive: int, negative: int, seed: int) -> pd.DataFrame:
    sizes = {"positive": positive, "negative": negative}
    return pd.concat(pool[pool.label == label].sample(size, random_state=seed) for label, size in sizes.items())


if __name__ == "__main__":
    experiments = {each.__name__: each for each in (networks, input_size, aleim, svm_against_bert, sites, benchmarks)}
    if len(sys.argv) < 2 or sys.argv[1] not in experiments:
        sys.exit(f"Name an experiment: {', '.join(experiments)}")
    experiments[sys.argv[1]](*sys.argv[2:])
