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
from tests.conftest import medsent, table
from tests.test_night import assert_figures_follow_from_the_posts, night, posts_on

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


@pytest.mark.parametrize("commits_before_the_kill", [0, 1, 2, 5])
def test_a_killed_migration_finishes_and_keeps_every_row(old_lake, commits_before_the_kill):
    names = [folder.parent.name for folder in old_lake.glob("*/_delta_log")]
    before, lake = {name: table(old_lake, name) for name in names}, Lake(str(old_lake))
    state, stored = lake.state(SCORES), set(old_lake.glob("*/_delta_log/*.json"))
    migrate(lake)
    commits = sorted(set(old_lake.glob("*/_delta_log/*.json")) - stored, key=lambda file: file.stat().st_mtime_ns)
    for file in commits[commits_before_the_kill:]:
        file.unlink()
    migrate(lake)
    for name, rows in before.items():
        assert DeltaTable(old_lake / name).metadata().configuration["medsent.format"] == "2"
        assert len(table(old_lake, name)) == len(rows)
    scores = table(old_lake, "scores")
    assert list(scores.columns) == SCORES.schema.names
    assert scores.score.equals(before["scores"].score) and scores.kind.isna().all()
    assert lake.state(SCORES) == state


def test_a_newer_lake_is_refused(old_lake):
    DeltaTable(old_lake / "posts").alter.set_table_properties({"medsent.format": "3"}, raise_if_not_exists=False)
    with pytest.raises(SystemExit, match="Upgrade medsent-spark"):
        medsent("status", "--lake", old_lake)
