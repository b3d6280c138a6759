"""kill -9 on the driver, its JVM and its workers, each time just as the lake reaches a given state."""

import random
import shutil
import subprocess
from datetime import date, timedelta

import pytest

from tests.conftest import PROVENANCE, RESULTS, assert_same_tables, medsent, table
from tests.invented import SEARCH_COLUMNS, search_row, write_csv
from tests.services.conftest import command, kill, wait_for
from tests.test_night import assert_figures_follow_from_the_posts, posts_on

pytestmark = pytest.mark.service

# Data files appear before their commit, so the first kind is mid-write and the second just after.
WRITTEN = ("rejected", "posts", "files", "scores", "topic_models", "post_topics", "tallies")
POINTS = [
    *(f"{name}/{part}" for name in WRITTEN for part in ("*.parquet", "_delta_log/*.json")),
    *(
        f"{name}/_delta_log/*.json"
        for name in ("yearly_sentiment", "daily_sentiment", "aspect_sentiment", "alerts", "topic_opinion")
    ),
    "warehouse.db-journal",
    ".draft-*",
]
IN_CI = ("posts/_delta_log/*.json", "topic_models/_delta_log/*.json")


@pytest.fixture(scope="module")
def second_night(sample_lake, tmp_path_factory):
    """A dump with new, replaced, repeated and bad records and a new year, and the lake it should give."""
    folder, old = tmp_path_factory.mktemp("crashes"), table(sample_lake, "posts")
    rows = [row for topic in ("ward", "child", "online") for row in posts_on([date(2025, 1, 5)], topic, 50)]
    rows += [search_row(old.post_id[0], old.text[0] + "，补充一句", str(old.day[0])), rows[0], search_row("5", "", "")]
    dump, lake = (write_csv(folder / "night.csv", SEARCH_COLUMNS, rows), shutil.copytree(sample_lake, folder / "lake"))
    medsent("run", dump, "--lake", lake)
    return dump, lake


@pytest.mark.parametrize(
    "point", [point if point in IN_CI else pytest.param(point, marks=pytest.mark.acceptance) for point in POINTS]
)
def test_a_killed_run_is_made_good_by_the_next(point, lake, second_night):
    (dump, undisturbed), before = second_night, set(lake.glob(point))
    victim = subprocess.Popen(
        command("run", dump, "--lake", lake), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_for(lambda: set(lake.glob(point)) - before or victim.poll() is not None, 600, pause=0.002)
    kill(victim)
    assert victim.returncode == -9
    medsent("run", dump, "--lake", lake)
    assert_same_tables(
        lake, undisturbed, (*RESULTS, "rejected", "files", "forecast", "topic_models"), without=("batch", "first_batch")
    )
    assert (lake / "report.html").read_text("utf-8").partition("\n")[2] == (undisturbed / "report.html").read_text(
        "utf-8"
    ).partition("\n")[2]


@pytest.mark.acceptance
def test_a_night_and_a_backfill_started_together(lake, second_night):
    dump, undisturbed = second_night
    both = [
        command("run", dump, "--lake", lake),
        command("backfill", dump, "--lake", lake, "--from", "2020-01-01", "--to", "2025-12-31"),
    ]
    runs = [subprocess.Popen(each, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) for each in both]
    (_, won), (message, lost) = sorted(
        ((run.communicate()[1], run.returncode) for run in runs), key=lambda result: result[1]
    )
    assert (won, lost) == (0, 1) and "Another run is writing" in message
    assert_same_tables(lake, undisturbed)


@pytest.mark.acceptance
def test_thirty_nights_in_any_order_equal_one_backfill(spark, tmp_path):
    days, files = [date(2023, 12, 15) + timedelta(n) for n in range(30)], []
    for number, day in enumerate(days):
        rows = posts_on([day], "ward", 12) + posts_on([day], "queue", 12)
        # Each night also sees one of yesterday's posts again, now in full, and brings one from long ago.
        again = posts_on([day - timedelta(1)], "ward", 1)[0]
        again[4] += "，后来又补充了几句"
        files.append(
            write_csv(
                tmp_path / "dumps" / f"{number}.csv",
                SEARCH_COLUMNS,
                [*rows, again, *posts_on([day - timedelta(400)], "online", 1)],
            )
        )
    medsent("backfill", tmp_path / "dumps", "--lake", tmp_path / "once", "--from", "2020-01-01", "--to", "2024-12-31")
    for file in random.Random(0).sample(files, len(files)):
        medsent("run", file, "--lake", tmp_path / "nightly")
    assert_same_tables(
        tmp_path / "nightly", tmp_path / "once", ("posts", "scores", "daily_sentiment", "monthly_sentiment"), PROVENANCE
    )
    assert_figures_follow_from_the_posts(tmp_path / "nightly")
