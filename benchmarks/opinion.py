"""How far the topics, the adjusted satisfaction and the forecast can be trusted, on real data."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel, LdaModel

from benchmarks.data import corpus, examples, table
from medsent_spark import load_model
from medsent_spark.opinion.adjustment import from_audit, from_held_out_errors, within
from medsent_spark.opinion.alerts import surges
from medsent_spark.opinion.forecast import NAIVE, backtest, choose, share_series
from medsent_spark.opinion.tallies import SENTIMENTS
from medsent_spark.sentiment.held_out import WORTH, HeldOutErrors
from medsent_spark.sentiment.model import Model, by_sentiment
from medsent_spark.topics.fit import fit_topics
from medsent_spark.topics.plan import FitSettings
from medsent_spark.training.evaluate import predictions
from medsent_spark.training.plan import Plan
from medsent_spark.training.train import train
from tests.invented import cell_of, posts_about

MODEL = load_model(device="cpu")
SHARES = np.arange(0.05, 1, 0.1)
YEAR_POSTS, AUDIT = 4000, 400


def topics() -> None:
    """A refit after 1% more posts, the same with a planted topic, and coherence beside plain gensim."""
    posts = corpus().assign(year=lambda rows: rows.created_at.astype(str).str[:4])
    for year, size in (("2020", 20_000), ("2017", 9_000), ("2012", 1_200)):
        grown = MODEL.tokenizer.segment(posts[posts.year == year].text.sample(size * 101 // 100, random_state=0))
        old, planted = grown[:size], MODEL.tokenizer.segment(posts_about(["online"], max(size // 100, 30)))
        before = fit_topics(old, FitSettings())
        after, with_planted = (
            fit_topics(grown, FitSettings(), before),
            fit_topics(grown + planted, FitSettings(), before),
        )
        kept_words = np.mean(
            [len(one.keys() & other.keys()) for one, other in zip(before.keywords(), after.keywords(), strict=False)]
        )
        print(
            f"{year}, {size:,} posts: {kept_words:.1f} of 10 words and "
            f"{(before.assign(old)[0] == after.assign(old)[0]).mean():.1%} of topic ids kept; "
            f"{(with_planted.assign(planted)[0] > 4).mean():.0%} of {len(planted)} planted posts in a new topic"
        )
        known = set(before.words)
        words = [[word for word in text.split() if word in known] for text in old]
        dictionary = Dictionary(words)
        plain = LdaModel([dictionary.doc2bow(text) for text in words], 4, dictionary, passes=5, random_state=0)
        tops = [
            list(map(list, before.keywords())),
            [[word for word, _ in plain.show_topic(topic)] for topic in range(4)],
        ]
        npmi = [
            CoherenceModel(
                topics=top, texts=words, dictionary=dictionary, coherence="c_npmi", processes=1
            ).get_coherence()
            for top in tops
        ]
        print(
            "  NPMI {:.3f}, plain gensim on the same words {:.3f}".format(*npmi), *map(" ".join, tops[0]), sep="\n    "
        )


def adjustment() -> None:
    """Years of a given true share are drawn from texts on which the errors were not measured."""
    shipped = {source: HeldOutErrors(**each) for source, each in MODEL.bundle.training["held_out_errors"].items()}
    names = "hospital_reviews", "weibo_epidemic", "weibo_general"
    reviews, epidemic, general = (_judged(MODEL, table(name, "dev")) for name in names)
    random = np.random.default_rng(0)
    cases = {
        "SVM, errors from half of 17 hospitals, tested on the rest": _halved_hospitals(),
        "shipped model, 3 unseen hospitals together": [(reviews, shipped["review"])] * 10,
        "shipped model, each unseen hospital": [(rows, shipped["review"]) for _, rows in reviews.groupby("site")] * 5,
        "shipped model, weibo_epidemic": [(epidemic, shipped["weibo"])] * 10,
        "shipped model, weibo_general": [(general, shipped["weibo"])] * 10,
        "shipped model, errors from half of weibo_epidemic": [
            _halved(epidemic.assign(site=""), random.random(len(epidemic)) < 0.5) for _ in range(10)
        ],
    }
    for name, pools in cases.items():
        trials = [trial for pool, errors in pools for trial in _trials(_with_topics(pool), errors, random)]
        results = pd.DataFrame(trials, columns=["of", "method", "raw", "adjusted", "covered", "width"])
        print(name, results.groupby(["of", "method"]).mean().round(3).to_string(), sep="\n")


def _judged(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    answers = predictions(model, examples(rows))
    polarity = model.bundle.polarity
    rows = rows.assign(truth=np.array(polarity)[answers.truth], tokens=MODEL.tokenizer.segment(rows.text))
    rows[SENTIMENTS] = by_sentiment(answers.probabilities, polarity)
    return rows[answers.scored]


def _with_topics(rows: pd.DataFrame) -> pd.DataFrame:
    tokens = rows.tokens.tolist()
    return rows.assign(topic=fit_topics(tokens, FitSettings()).assign(tokens)[0])


def _halved_hospitals() -> Iterator[tuple[pd.DataFrame, HeldOutErrors]]:
    """The shipped model has seen all but three hospitals, so an SVM judges each with the others as its training."""
    rows = pd.concat([table("hospital_reviews", split) for split in ("train", "dev")], ignore_index=True)
    sites, random = rows.site.unique(), np.random.default_rng(0)
    judged = pd.concat(
        _judged(Model(train(examples(rows[~rows.site.isin(fold)]), Plan("svm"))), rows[rows.site.isin(fold)])
        for fold in np.array_split(random.permutation(sites), 4)
    )
    for _ in range(10):
        yield _halved(judged, judged.site.isin(random.permutation(sites)[: len(sites) // 2]).to_numpy())


def _halved(rows: pd.DataFrame, is_known: np.ndarray) -> tuple[pd.DataFrame, HeldOutErrors]:
    """The rows that are not known, and the errors on those that are."""
    known = rows[is_known]
    return rows[~is_known], HeldOutErrors.measure(*(known[each].to_numpy() for each in (SENTIMENTS, "truth", "site")))


def _trials(pool: pd.DataFrame, errors: HeldOutErrors, random: np.random.Generator) -> Iterator[tuple]:
    opinions = (pool.truth != 0.5).mean()
    for share in SHARES:
        # Neutral texts keep their share, and the rest are split as asked.
        wanted = pool.truth.map({0: (1 - share) * opinions, 0.5: 1 - opinions, 1: share * opinions})
        weights = wanted / pool.groupby("truth").truth.transform("size")
        year = pool.sample(YEAR_POSTS, replace=True, weights=weights, random_state=random)
        year = year.assign(is_audited=np.arange(YEAR_POSTS) < AUDIT)
        whole = cell_of(year[SENTIMENTS].to_numpy())
        of_year = from_held_out_errors(whole, errors)
        for of, rows in [("year", year), *(("topic", rows) for _, rows in year.groupby("topic") if len(rows) >= 300)]:
            cell, audit, truth = cell_of(rows[SENTIMENTS].to_numpy()), rows[rows.is_audited], rows.truth.mean()
            for found in (
                of_year if of == "year" else within(cell, whole, of_year),
                from_audit(cell, audit[SENTIMENTS].to_numpy() @ WORTH, audit.truth.to_numpy()),
            ):
                misses = abs(cell.score - truth), abs(found.value - truth)
                yield of, found.method, *misses, found.low <= truth <= found.high, found.high - found.low


def forecast() -> None:
    """The method is chosen and fitted on the first 60% of the months, and judged on the rest."""
    posts = corpus().query("source == 'timelines'")
    labels = MODEL.predict(posts.text)["label"].to_numpy()
    days = pd.DataFrame(
        {
            "day": pd.to_datetime(posts.created_at.str[:10]),
            "scored": pd.notna(labels),
            "positive": labels == "positive",
            "negative": labels == "negative",
        }
    )
    days = days.groupby("day").sum()
    for name, series in share_series(days.reset_index(), "MS").items():
        method, _ = choose(series.iloc[: (early := len(series) * 6 // 10)])
        errors = backtest(series, early)
        print(f"{name}: {method} {errors[method]:.4f}, naive {errors[NAIVE]:.4f}, over {len(series) - early} months")
    print(
        f"sentiment alerts on the same series: {len(surges(days.negative, days.scored))} "
        f"in {(days.scored >= 20).sum():,} days of 20 posts or more"
    )


if __name__ == "__main__":
    for part in (topics, adjustment, forecast):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
