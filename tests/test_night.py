import random
import sqlite3
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable

from medsent_spark.lake.lake import Lake
from medsent_spark.lake.lock import locked
from medsent_spark.lake.tables import ALL, RUNS
from tests.conftest import RESULTS, assert_same_tables, medsent, table
from tests.invented import SEARCH_COLUMNS, post_about, search_row, write_csv


def assert_figures_follow_from_the_posts(lake):
    current = table(lake, "models")[["model_version"]].tail(1)
    scores = table(lake, "scores").merge(current)[["collection", "post_id", "score"]]
    topics, posts = table(lake, "post_topics"), table(lake, "posts")
    assert len(scores) == len(topics) == len(posts)
    wanted = (
        topics.merge(scores)
        .dropna(subset="topic_id")
        .groupby(["collection", "year", "topic_id"])
        .score.agg(["size", "mean"])
    )
    found = table(lake, "topic_opinion").query("posts > 0")
    np.testing.assert_array_equal(found.posts, wanted["size"])
    np.testing.assert_allclose(
        found.attention, wanted["size"] / wanted.groupby(["collection", "year"])["size"].transform("sum")
    )
    np.testing.assert_allclose(found.satisfaction, wanted["mean"], atol=1e-8)
    days = posts[posts.excluded.isna()].merge(scores).groupby(["collection", "day"]).score.mean()
    np.testing.assert_allclose(table(lake, "daily_sentiment").satisfaction, days, atol=1e-8)


def night(lake, rows, *options, name="night.csv"):
    return medsent("run", write_csv(lake.parent / name, SEARCH_COLUMNS, rows), "--lake", lake, *options)


def posts_on(days, topic, each, pleased=0.5, author="77"):
    chance = random.Random(0)
    return [
        search_row(f"8{day:%Y%m%d}{len(topic)}{n:05}1", post_about(topic, chance, pleased), str(day), author)
        for day in days
        for n in range(each)
    ]


def test_status_flags_a_night_that_is_unlike_those_before(lake):
    assert medsent("status", "--lake", lake)["drift"] is None
    for day, pleased, has_drifted in ((1, 0.5, False), (2, 0.0, True)):
        night(lake, posts_on([date(2024, 12, day)], "ward", 120, pleased), name=f"{day}.csv")
        assert medsent("status", "--lake", lake)["drift"]["has_drifted"] is has_drifted


def test_the_sample_gives_its_planted_topics_and_opinions(sample_lake, model):
    assert_figures_follow_from_the_posts(sample_lake)
    opinion = table(sample_lake, "topic_opinion").merge(
        table(sample_lake, "topics")[["year", "topic_id", "keywords", "is_new"]]
    )
    latest = {word: row for row in opinion.query("year == 2024").itertuples() for word in row.keywords[:4]}
    assert [latest[word].quadrant for word in ("问诊", "手术", "儿科", "挂号")] == [1, 2, 3, 4]
    assert latest["问诊"].is_new and not latest["挂号"].is_new
    assert (opinion.satisfaction_low <= opinion.satisfaction_adjusted).all() and set(opinion.adjustment) == {
        "held_out_errors"
    }
    shares = (opinion.satisfaction_adjusted * opinion.attention).groupby(opinion.year).sum()
    np.testing.assert_allclose(shares, table(sample_lake, "yearly_sentiment").satisfaction_adjusted, atol=1e-6)
    np.testing.assert_allclose(
        table(sample_lake, "scores").score, model.predict(table(sample_lake, "posts").text)["score"], atol=1e-6
    )
    regions = table(sample_lake, "attribute_sentiment").query("attribute == 'region'")
    assert (
        regions.posts.sum() == table(sample_lake, "monthly_sentiment").posts.sum() == len(table(sample_lake, "posts"))
    )


def test_a_second_run_changes_nothing(lake, sample_files):
    def versions():
        return {
            each.name: DeltaTable(lake / each.name).version()
            for each in ALL
            if each is not RUNS and (lake / each.name).exists()
        }

    before = versions()
    summary = medsent("run", *sample_files, "--lake", lake)
    assert versions() == before
    assert not any(summary[stage]["changed"] for stage in ("measure", "publish", "report"))


def test_an_ordinary_night(lake, sample_lake):
    """A late post, a replaced text, and the first posts of a new year."""
    old_posts, old_topics = table(lake, "posts"), table(lake, "post_topics")
    replaced = old_posts[(old_posts.year == 2024) & old_posts.text.str.contains("挂号.*太失望")].iloc[0]
    fuller = "手术非常成功，护士特别细心，病房很干净，主刀医生查房也很耐心，术后康复很快，真的很满意，太感谢了，必须点赞，出院以后还有护士回访，心里暖暖的"
    rows = [
        search_row(replaced.post_id, fuller, str(replaced.day)),
        *posts_on([date(2021, 6, 1), date(2025, 1, 2)], "queue", 3),
    ]
    summary = night(lake, rows)
    assert (summary["score"]["posts"], summary["topics"]["posts"], summary["topics"]["fitted"]) == (7, 7, [])
    topics, scores = (table(lake, "post_topics").set_index("post_id"), table(lake, "scores").set_index("post_id"))
    assert old_topics.post_id[topics.topic_id[old_topics.post_id].to_numpy() != old_topics.topic_id].tolist() == [
        replaced.post_id
    ]
    assert scores.label[replaced.post_id] == "positive"
    assert set(table(lake, "topics").query("year == 2025").fitted_year) == {2024}
    assert table(lake, "yearly_sentiment").set_index("year").is_partial.to_dict() == {
        2021: False,
        2022: False,
        2023: False,
        2024: False,
        2025: True,
    }
    assert_figures_follow_from_the_posts(lake)
    closed_years = (table(each, "topic_opinion").query("year == 2022") for each in (lake, sample_lake))
    pd.testing.assert_frame_equal(*closed_years, check_dtype=False)  # a null in another year makes integers floats


def test_a_refit_keeps_ids_and_names_and_leaves_closed_years_alone(lake):
    before = table(lake, "topics")
    medsent("topics", "--lake", lake, "--name", "2024/1=看病难")
    summary = night(lake, posts_on([date(2021, 3, 1)], "online", 500) + posts_on([date(2024, 3, 1)], "shot", 60))
    assert summary["topics"]["fitted"] == [] and "2021 is closed" in summary["topics"]["notes"][0]
    assert medsent("topics", "--lake", lake, "--refit", "open")["topics"]["fitted"] == ["default/2024"]
    medsent("measure", "--lake", lake)
    after = table(lake, "topics").query("year == 2024")
    assert (
        after.topic_id.tolist() == [1, 2, 3, 4, 5]
        and after.name.iloc[0] == "看病难"
        and "疫苗" in after.keywords.iloc[4]
    )
    assert before.query("year == 2024").keywords.iloc[0][0] in after.keywords.iloc[0]
    assert_figures_follow_from_the_posts(lake)


def test_a_surge_in_another_collection_and_hostile_text_in_the_report(lake, sample_lake, browser):
    days = [date(2024, 3, 1) + timedelta(n) for n in range(15)]
    rows = [row for topic in ("queue", "ward") for row in posts_on(days, topic, 15, 0.8)] + posts_on(
        [date(2024, 3, 16)], "online", 40, 0
    )
    for row in rows:
        # A post that is half code reads as neutral, so those of the surge end on a plain complaint.
        ending = "太失望了，气死了" if row[12] == "2024-03-16" else ""
        row[4] = f"=cmd|{row[4]}</script><script>alert(1)</script>{ending}"
    summary = night(lake, rows, "--collection", "letters", "--set", "topics.count=3")
    (alert,) = [each for each in summary["measure"]["new_alerts"] if each["kind"] == "negative_share"]
    assert (alert["collection"], alert["day"]) == ("letters", "2024-03-16") and "问诊" in alert["words"]
    pd.testing.assert_frame_equal(
        *(table(each, "topic_opinion").query("collection == 'default'") for each in (lake, sample_lake))
    )

    medsent("topics", "--lake", lake, "--collection", "letters", "--name", '2024/1=<a href="https://example.org">x</a>')
    medsent("measure", "--lake", lake)
    medsent("report", "--lake", lake, "--language", "en")
    page = browser(lake / "report.html")
    assert (
        page.locator(".chart:visible").count()
        == page.locator(".chart:visible .main-svg .trace").evaluate_all(
            "all => new Set(all.map(each => each.closest('.chart'))).size"
        )
        == 7
    )
    assert "<script>alert(1)</script>" in page.inner_text("body") and page.locator("a").count() == 0
    page.get_by_role("button", name="2021").click()
    assert page.locator(".panel:visible .textpoint").first.is_visible()

    medsent("export", "--lake", lake, "--output", lake.parent / "all.xlsx", "--posts")
    sheets = pd.read_excel(lake.parent / "all.xlsx", sheet_name=None, dtype=object)
    assert set(sheets["post_sentiment"].post_id) == set(table(lake, "posts").post_id)
    assert sheets["post_sentiment"].text.str.startswith("=cmd|").sum() == len(rows)


def test_an_audit_corrects_the_figures_and_a_queue_does_not(lake, tmp_path):
    for kind, options in (("audit", []), ("queue", ["--queue"])):
        medsent(
            "review",
            "export",
            "--lake",
            lake,
            "--output",
            tmp_path / f"{kind}.xlsx",
            "--year",
            2024 - len(options),
            "--size",
            60,
            *options,
        )
        pd.read_excel(tmp_path / f"{kind}.xlsx").assign(label="Positive").to_csv(
            tmp_path / f"{kind}.csv", index=False, sep=";"
        )
        assert medsent("review", "import", tmp_path / f"{kind}.csv", "--lake", lake)["import_review"]["labels"] == 60
    medsent("measure", "--lake", lake)
    years = table(lake, "yearly_sentiment").set_index("year")
    assert years.adjustment.tolist() == ["held_out_errors"] * 3 + ["audit"]
    assert years.satisfaction[2024] < 0.7 and years.satisfaction_adjusted[2024] > 0.85
    with pytest.raises(SystemExit, match="No row has both"):
        medsent("train", tmp_path / "audit.csv", "--output", tmp_path / "model")
    (tmp_path / "picked.csv").write_text((tmp_path / "queue.csv").read_text("utf-8").replace("queue", "audit"), "utf-8")
    with pytest.raises(SystemExit, match="did not draw"):
        medsent("review", "import", tmp_path / "picked.csv", "--lake", lake)


def test_promote_rescore_and_roll_back(lake, sample_lake, review_file, tmp_path):
    version = medsent(
        "train", review_file, "--architecture", "svm", "--output", tmp_path / "svm", "--set", "text.segmenter=jieba"
    )["model_version"]
    held_out = write_csv(
        tmp_path / "held.csv", ["text", "label"], [["今天真开心", "positive"], ["气死我了", "negative"]]
    )
    assert not medsent("models", "promote", tmp_path / "svm", "--lake", lake, "--if-better-on", held_out)["promote"][
        "promoted"
    ]
    medsent("models", "promote", tmp_path / "svm", "--lake", lake)
    with pytest.raises(SystemExit, match="medsent score"):
        medsent("measure", "--lake", lake)
    assert medsent("status", "--lake", lake)["backlog"]["score"]["posts"] == len(table(lake, "posts"))
    medsent("models", "rescore", "--lake", lake)
    assert set(table(lake, "topic_opinion").model_version) == {version}
    assert_figures_follow_from_the_posts(lake)
    assert medsent("models", "rollback", "--lake", lake)["score"]["posts"] == 0
    assert_same_tables(lake, sample_lake, RESULTS[2:])


def files_holding(lake, text):
    import pyarrow.parquet as pq

    def content(file):
        if file.suffix == ".parquet":
            return str(pq.read_table(file).to_pydict()).encode()
        return file.read_bytes()

    return [file for file in lake.rglob("*") if file.is_file() and text.encode() in content(file)]


def test_erase_leaves_no_trace_and_a_replay_brings_nothing_back(lake):
    secret = "zebraquartz"
    rows = posts_on([date(2024, 7, 1)], "shot", 60, author="4242")
    for row in rows:
        row[4] += f" {secret}"
    night(lake, rows, "--set", "warehouse.posts=true")
    medsent("topics", "--lake", lake, "--refit", "2024")
    medsent("models", "rescore", "--lake", lake)
    assert {"posts", "topic_models", "topics", "warehouse.db", "report.html"} <= {
        file.relative_to(lake).parts[0] for file in files_holding(lake, secret)
    }
    one = table(lake, "posts").post_id.iloc[-1]
    assert medsent("erase", "--lake", lake, "--author", "虚构网友4242", "--post", one)["erase"]["posts"] == 61
    assert files_holding(lake, secret) == []
    assert night(lake, [*rows, search_row(one, "又来了", "2024-01-01")], name="replay.csv")["ingest"]["reasons"] == {
        "erased": 61
    }
    assert_figures_follow_from_the_posts(lake)
    with sqlite3.connect(lake / "warehouse.db") as warehouse:
        assert warehouse.execute("select count(*) from post_sentiment").fetchone() == (len(table(lake, "posts")),)


def test_backfills_of_two_ranges_then_maintenance_match_one_run(sample_lake, sample_files, tmp_path):
    lake = tmp_path / "lake"
    medsent(
        "backfill", *sample_files[2:], "--lake", lake, "--from", "2023-01-01", "--to", "2024-06-30", "--chunk-mb", 0
    )
    assert str(table(lake, "posts").day.max()) <= "2024-06-30" and set(table(lake, "posts").batch) == {1, 2}
    medsent("backfill", *sample_files, "--lake", lake, "--from", "2021-01-01", "--to", "2024-12-31")
    assert medsent("maintain", "--lake", lake, "--keep-hours", 0)["compact"]["fewer_files"] > 0
    assert not medsent("models", "rescore", "--lake", lake)["measure"]["changed"]
    assert_same_tables(lake, sample_lake, ["posts", "scores", "daily_sentiment", "aspect_sentiment"])


def test_posts_with_no_dates_are_scored_and_counted(spark, tmp_path):
    file = write_csv(tmp_path / "a.csv", ["评价内容", "科室"], [["态度很好", "内科"], ["。。。", "外科"]])
    medsent("run", file, "--lake", tmp_path / "lake")
    assert table(tmp_path / "lake", "topic_opinion").empty
    assert table(tmp_path / "lake", "left_out")[["reason", "posts"]].to_numpy().tolist() == [
        ["no_words", 1],
        ["undated", 1],
    ]
    departments = table(tmp_path / "lake", "attribute_sentiment").query("attribute == 'department'")
    assert departments.satisfaction.isna().tolist() == [False, True]


def test_a_second_writer_stops_with_a_message(lake):
    with locked(Lake(str(lake))), pytest.raises(SystemExit, match="Another run is writing"):
        medsent("score", "--lake", lake)


def test_doctor(lake, monkeypatch):
    assert all(check["ok"] for check in medsent("doctor", "--lake", lake).values())
    monkeypatch.setenv("MEDSENT_AUTHOR_KEY", "some other key, long enough")
    with pytest.raises(SystemExit):
        medsent("doctor", "--lake", lake)


def test_the_public_udfs(spark, model):
    from medsent_spark.udfs import segment_udf, sentiment_udf, vectorize_udf

    texts = ["网约护士很耐心", None, "", *(row[4] for row in posts_on([date(2024, 1, 1)], "ward", 200))]
    frame = spark.createDataFrame(enumerate(texts), "row int, text string")
    words = (
        frame.select(segment_udf("text", user_words=["网约护士"]).alias("words"))
        .select("words", vectorize_udf("words"))
        .take(3)
    )
    assert [tuple(row) for row in words] == [
        (["网约护士", "很", "耐心"], model.classifier.vocabulary.encode(["网约护士 很 耐心"]).ids.tolist()),
        (None, None),
        ([], []),
    ]
    for partitions in (1, 7):
        scored = (
            frame.repartition(partitions)
            .select("row", sentiment_udf("text").score.alias("score"))
            .orderBy("row")
            .toPandas()
        )
        np.testing.assert_allclose(scored.score, model.predict(texts)["score"].to_numpy(), atol=1e-6)
