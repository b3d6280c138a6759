"""A lake and a model as format 1 stores them. Every later version must open these very files."""

import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from deltalake import DeltaTable

from medsent_spark import load_model
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.migrations import migrate
from medsent_spark.lake.tables import SCORES
from medsent_spark.settings import load_settings
from tests.conftest import medsent, table
from tests.test_file_histories import killed_at
from tests.test_night import assert_figures_follow_from_the_posts, files_holding, night, posts_on

STORED = Path(__file__).parent / "data" / "format-1"


@pytest.fixture
def old_lake(tmp_path):
    return shutil.copytree(STORED / "lake", tmp_path / "lake")


def test_a_stored_model_gives_the_scores_it_gave(old_lake):
    (folder,) = (old_lake / "_models").iterdir()
    model, scores = load_model(folder), table(old_lake, "scores")
    assert {model.version} == set(scores.model_version)
    np.testing.assert_allclose(model.predict(table(old_lake, "posts").text)["score"], scores.score, atol=0.02)


def test_a_stored_lake_takes_another_night(old_lake, spark):
    before = table(old_lake, "post_topics")
    summary = night(old_lake, posts_on([date(2024, 3, 1)], "ward", 45))
    assert (summary["ingest"]["new"], summary["ingest"]["duplicate"], summary["score"]["posts"]) == (5, 40, 5)
    assert len(table(old_lake, "post_topics").merge(before)) == len(before)
    assert summary["publish"]["changed"]
    assert_figures_follow_from_the_posts(old_lake)


def test_status_reads_a_lake_that_is_not_yet_migrated(old_lake):
    assert medsent("status", "--lake", old_lake)["posts"] == 130


@pytest.fixture
def leaky_lake(tmp_path):
    """What the first release made of `dumps`, after one erasure and with an audit drawn."""
    return shutil.copytree(STORED / "leaky-lake", tmp_path / "lake")


LEAKS = ("虚构患者小赵", "7770001234", "6212260000001234567", "zebraquartz88", "13912345678")


def test_a_migrated_lake_loses_its_leaks_and_knows_its_dumps_again(leaky_lake, spark, tmp_path):
    assert all(files_holding(leaky_lake, leak) for leak in LEAKS)
    before, dumps = table(leaky_lake, "posts"), shutil.copytree(STORED / "dumps", tmp_path / "moved")
    (dumps / "west.csv").write_bytes((dumps / "west.csv").read_text("utf-8").encode("gb18030"))
    summary = medsent("run", dumps, "--lake", leaky_lake)
    assert [leak for leak in LEAKS if files_holding(leaky_lake, leak)] == []

    # The release had merged two hospitals' reviews, and dropped a page.
    posts = table(leaky_lake, "posts")
    assert (summary["ingest"]["new"], summary["ingest"]["reasons"], len(posts)) == (2, {"erased": 1}, len(before) + 2)
    assert set(before.post_id) - set(posts.post_id) == {"13912345678"}
    by_text = posts.set_index("text")
    assert by_text.hospital.dropna().to_dict() == {"护士很细心": "东城医院", "收费处很凶，还排了一上午": "西城医院"}
    assert "12" not in by_text.index and by_text.comments["取号机坏了两台，没人来修"] == 12
    assert (by_text.doctor["讲得很清楚，谢谢"], by_text.region["打了三次都没人接"]) == ("王医生", "广东")
    assert (by_text.day["还行"], by_text.year["换药很轻"], by_text.source["同感[哭惹]"]) == (None, 2024, "xiaohongshu")
    labels = table(leaky_lake, "labels")
    assert len(labels[labels.post_id.str.startswith(("45", "hashed"))].merge(posts, on=["post_id", "text_hash"])) == 25
    assert_figures_follow_from_the_posts(leaky_lake)
    assert medsent("ingest", dumps, "--lake", leaky_lake)["ingest"]["read"] == 0


@pytest.mark.parametrize(
    "writes", [8, *(pytest.param(n, marks=pytest.mark.acceptance) for n in (0, 1, 2, 3, 4, 5, 6, 7, 9, 10))]
)
def test_a_killed_migration_finishes_and_keeps_every_row(leaky_lake, spark, writes):
    before = {name: table(leaky_lake, name) for name in ("posts", "files", "labels", "topic_models")}
    lake, state = Lake(str(leaky_lake)), Lake(str(leaky_lake)).state(SCORES)
    with killed_at(writes):
        migrate(lake, load_settings())
    assert DeltaTable(leaky_lake / "posts").metadata().configuration["medsent.format"] == "1"
    migrate(lake, load_settings())
    for folder in leaky_lake.glob("*/_delta_log"):
        assert DeltaTable(folder.parent).metadata().configuration["medsent.format"] == "2"
    assert all(len(table(leaky_lake, name)) == len(rows) for name, rows in before.items())
    assert {file.name for leak in LEAKS for file in files_holding(leaky_lake, leak)} == {
        "warehouse.db"
    }  # until `publish`
    assert table(leaky_lake, "posts").author_hash.value_counts().iloc[0] == 24
    scores = table(leaky_lake, "scores")
    assert list(scores.columns) == SCORES.schema.names and scores.kind.isna().all() and lake.state(SCORES) == state


def test_a_newer_lake_is_refused(old_lake):
    DeltaTable(old_lake / "posts").alter.set_table_properties({"medsent.format": "3"}, raise_if_not_exists=False)
    with pytest.raises(SystemExit, match="Upgrade medsent-spark"):
        medsent("status", "--lake", old_lake)
