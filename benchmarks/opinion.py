"""How far the topics, the adjusted satisfaction and the forecast can be trusted, on real data."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel, LdaModel

from benchmarks.data import corpus, examples, table
from medsent_spark import load_model
from medsent_spark.opinion.adjustment import from_audit, from_held_out_errors
from medsent_spark.opinion.alerts import surges
from medsent_spark.opinion.forecast import NAIVE, backtest, choose, share_series
from medsent_spark.sentiment.held_out import WORTH, HeldOutErrors
from medsent_spark.topics.fit import fit_topics
from medsent_spark.topics.plan import FitSettings
from medsent_spark.training.evaluate import predictions
from tests.invented import posts_about

MODEL = load_model(device="cpu")
SHARES = np.arange(0.05, 1, 0.1)
CELL, AUDIT = 1000, 200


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
    """Errors are measured on half of the groups, and cells are drawn from each of the others."""
    for name in ("hospital_reviews", "weibo_epidemic"):
        rows = table(name, "dev")
        answers, segmented = predictions(MODEL, examples(rows)), MODEL.tokenizer.segment(rows.text)
        rows = rows.assign(truth=answers.truth / 2, topic=fit_topics(segmented, FitSettings()).assign(segmented)[0])
        rows[list(range(3))] = answers.probabilities
        rows = rows[answers.scored].assign(row=lambda kept: np.arange(len(kept)))
        for by in ("site" if "site" in rows else "row", "topic"):
            results = pd.DataFrame(_trials(rows, by), columns=["method", "raw", "adjusted", "covered", "width"])
            print(f"{name}, by {by}", results.groupby("method").mean().round(3).to_string(), sep="\n")


def _trials(rows: pd.DataFrame, by: str) -> Iterator[tuple]:
    random, groups = np.random.default_rng(0), rows[by].unique()
    for _ in range(40):
        is_known = rows[by].isin(random.permutation(groups)[: (len(groups) + 1) // 2])
        known, others = rows[is_known], rows[~is_known]
        errors = HeldOutErrors.measure(
            known[[0, 1, 2]].to_numpy(), known.truth.to_numpy(), known.get("site", known.row * 0).to_numpy()
        )
        for _, pool in others.groupby("topic") if by == "topic" else [(None, others)]:
            if min((pool.truth == 0).sum(), (pool.truth == 1).sum()) < 20:
                continue
            for share in SHARES:
                # Neutral texts keep their share, and the rest are split as asked.
                opinions = (pool.truth != 0.5).mean()
                weights = pool.truth.map(
                    {0: (1 - share) * opinions, 0.5: 1 - opinions, 1: share * opinions}
                ) / pool.groupby("truth").truth.transform("size")
                cell = pool.iloc[random.choice(len(pool), CELL, p=weights / weights.sum())]
                probabilities, truth = cell[[0, 1, 2]].to_numpy(), cell.truth.to_numpy()
                scores = probabilities @ WORTH
                for found in (
                    from_held_out_errors(probabilities.mean(axis=0), CELL, errors),
                    from_audit(scores.mean(), CELL, scores[:AUDIT], truth[:AUDIT]),
                ):
                    yield (
                        found.method,
                        abs(scores.mean() - truth.mean()),
                        abs(found.value - truth.mean()),
                        found.low <= truth.mean() <= found.high,
                        found.high - found.low,
                    )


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
