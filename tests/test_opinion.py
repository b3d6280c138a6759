import numpy as np
import pandas as pd
import pytest

from medsent_spark.opinion.adjustment import from_audit, from_held_out_errors
from medsent_spark.opinion.alerts import alerts, surges
from medsent_spark.opinion.evidence import Evidence
from medsent_spark.opinion.forecast import forecasts
from medsent_spark.opinion.indicators import with_quadrants
from medsent_spark.sentiment.held_out import WORTH, HeldOutErrors
from tests.invented import cell_of, tally_of


def classified(truth, random):
    """A two-class model that is about 90% accurate."""
    positive = 1 / (1 + np.exp(-(truth * 5 - 2.5 + random.normal(0, 2, len(truth)))))
    return np.column_stack([1 - positive, 0 * positive, positive])


@pytest.mark.parametrize("share", [0.05, 0.3, 0.94])
def test_both_adjustments_remove_the_pull_to_the_middle_and_cover_the_truth(share):
    random, results = np.random.default_rng(0), []
    for _ in range(200):
        held_out, truth = np.arange(400) % 2, (random.random(1000) < share) * 1.0
        errors, answers = (
            HeldOutErrors.measure(classified(held_out, random), held_out, np.zeros(400)),
            classified(truth, random),
        )
        scores = answers @ WORTH
        for adjusted in (
            from_held_out_errors(cell_of(answers), errors),
            from_audit(cell_of(answers), scores[:200], truth[:200]),
        ):
            results.append(
                (
                    adjusted.method,
                    abs(scores.mean() - truth.mean()),
                    abs(adjusted.value - truth.mean()),
                    adjusted.low <= truth.mean() <= adjusted.high,
                )
            )
    means = pd.DataFrame(results, columns=["method", "raw", "error", "covered"]).groupby("method").mean()
    assert (means.error < means.raw / 2).all() and (means.covered >= 0.9).all()


NO_AUDIT = pd.DataFrame(columns=["collection", "year", "topic_id"])


def adjusted(held_out, groups):
    """`groups` has the probabilities of each source and topic. Topic 0 of the result is the whole year."""
    tallies = [
        {"collection": "a", "year": 2020, "source": source, "topic_id": topic_id, **tally_of(answers)}
        for (source, topic_id), answers in groups.items()
    ]
    return Evidence(held_out, NO_AUDIT).adjust(pd.DataFrame(tallies)).fillna({"topic_id": 0}).set_index("topic_id")


def test_topics_share_out_their_years_adjustment():
    random, held_out = np.random.default_rng(0), np.arange(4000) % 2
    errors = HeldOutErrors.measure(classified(held_out, random), held_out, np.zeros(4000))
    truth = (random.random(20_000) < 0.9) * 1.0
    answers = classified(truth, random)
    # A topic is chosen by its words, and so goes with the model's opinion.
    topics = 1 + np.digitize(answers[:, 2] + random.normal(0, 0.2, len(truth)), [0.5, 0.9])
    found = adjusted({"*": errors}, {("weibo", topic): answers[topics == topic] for topic in (1, 2, 3)})
    value = found.satisfaction_adjusted
    assert np.average(value[[1, 2, 3]], weights=np.bincount(topics)[1:]) == pytest.approx(value[0])
    for topic in (1, 2, 3):
        true, raw = truth[topics == topic].mean(), answers[topics == topic, 2].mean()
        assert abs(value[topic] - true) < abs(raw - true) / 2
        assert found.satisfaction_low[topic] <= true <= found.satisfaction_high[topic]


@pytest.mark.parametrize("sources", [("review", "weibo"), ("a booking site", "other")])
def test_each_source_is_adjusted_by_the_errors_of_its_kind(sources):
    held_out = {
        "review": HeldOutErrors([0, 0.5, 1.0], [0.1] * 3, [0.001] * 3, neutral_share=0.01),
        "weibo": HeldOutErrors([0, 0.5, 1.2], [0.1] * 3, [0.001] * 3, neutral_share=0.25),
    }
    reviews, posts = np.tile([0.2, 0, 0.8], (300, 1)), np.tile([0.3, 0.2, 0.5], (100, 1))
    found = adjusted(held_out, {(sources[0], 1): reviews, (sources[1], 2): posts})
    assert found.satisfaction_adjusted.to_dict() == pytest.approx({0: 0.775, 1: 0.8, 2: 0.7})


def test_quadrants_and_missing_values():
    year = {"collection": "a", "year": 2020}
    topics = pd.DataFrame({**year, "posts": [40, 10, 10, 40, 0], "satisfaction": [0.9, 0.8, 0.1, 0.2, np.nan]})
    found = with_quadrants(topics, pd.DataFrame([{**year, "posts": 120, "satisfaction": 0.5}]))
    assert found.quadrant.tolist() == [1, 2, 3, 4, pd.NA]
    assert (found.attention.tolist(), found.attention_split[0], found.year_posts[0]) == (
        [0.4, 0.1, 0.1, 0.4, 0],
        0.2,
        120,
    )


def series(volume, spread, days=3000, seed=0):
    random, index = np.random.default_rng(seed), pd.date_range("2015-01-01", periods=days)
    totals = pd.Series(random.poisson(volume, days), index)
    return pd.Series(random.binomial(totals, random.normal(0.3, spread, days).clip(0, 1)), index), totals


@pytest.mark.parametrize("volume", [25, 300, 20_000, np.tile([40] * 45 + [4000] * 5, 60)])
@pytest.mark.parametrize("spread", [0, 0.03, 0.08])
def test_a_quiet_series_alerts_less_than_once_in_a_hundred_days(volume, spread):
    assert len(surges(*series(volume, spread))) < 30


def test_a_surge_alerts_on_its_own_day():
    hits, totals = series(200, 0.02, days=40)
    hits.iloc[-1] = totals.iloc[-1] * 55 // 100
    assert surges(hits, totals).index.tolist() == [hits.index[-1]]


def test_a_topic_alert_names_the_topic():
    days = pd.DataFrame(
        [(day, topic) for day in pd.date_range("2020-03-01", periods=20) for topic in (1, 2, 3)],
        columns=["day", "topic_id"],
    )
    days = days.assign(year=2020, posts=[30] * 59 + [120])
    found = alerts(days.assign(scored=days.posts, negative=days.posts // 3))
    assert found[["day", "kind", "topic_id"]].to_numpy().tolist() == [
        [pd.Timestamp("2020-03-20"), "topic_attention", 3]
    ]


@pytest.mark.parametrize(("days", "grain", "periods"), [(900, "month", 6), (60, "day", 14)])
def test_a_steady_series_is_forecast_at_its_level_across_a_gap(days, grain, periods):
    hits, totals = series(100, 0.05, days)
    counts = pd.DataFrame({"day": hits.index, "scored": totals, "negative": hits, "positive": totals - hits}).drop(
        hits.index[days // 3 : days // 2]
    )
    found = forecasts(counts).set_index("series")
    assert (set(found.grain), len(found), found.period.min() > hits.index[-1]) == ({grain}, 3 * periods, True)
    gap = found.loc["gap"]
    assert ((gap.low < 0.4) & (gap.high > 0.4) & (gap.backtest_error <= gap.naive_error)).all()
    assert forecasts(counts.head(5)).empty
