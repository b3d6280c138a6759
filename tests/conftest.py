"""Heavy imports stay inside fixtures, so that the GPU tests run on a host with no Spark."""

import contextlib
import io
import json
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["MEDSENT_AUTHOR_KEY"] = "a key for the tests alone"


def medsent(*arguments):
    """Run a command in this process, and give its JSON. A failure raises SystemExit with the message."""
    from medsent_spark.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            main([*map(str, arguments), "--json"])
        except SystemExit as ended:
            if ended.code:
                raise
    return json.loads(printed.getvalue())


def table(lake, name, without=()):
    """As another reader sees it: through delta-rs, in order of key."""
    from deltalake import DeltaTable

    from medsent_spark.lake.tables import ALL

    key = next(each.key for each in ALL if each.name == name)
    rows = DeltaTable(f"{lake}/{name}").to_pyarrow_dataset().to_table()
    rows = rows.sort_by([(column, "ascending") for column in key])
    return rows.drop_columns([column for column in without if column in rows.column_names]).to_pandas()


PROVENANCE = ("source_file", "source_line", "batch", "first_batch", "series", "version")
RESULTS = ("posts", "scores", "post_topics", "topics", "topic_opinion", "daily_sentiment", "aspect_sentiment")


def assert_same_tables(one, other, names=RESULTS, without=PROVENANCE):
    from pandas.testing import assert_frame_equal

    for name in names:
        assert_frame_equal(table(one, name, without), table(other, name, without), obj=name, atol=1e-9)


@pytest.fixture
def read(tmp_path):
    """Writes a file, and gives what ingest's readers make of it."""
    from tests.reading import Reading

    def written(content, name="posts.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Reading(tmp_path / name, **options)

    return written


@pytest.fixture(scope="session")
def spark():
    from medsent_spark.lake.session import spark_session

    return spark_session()


@pytest.fixture(scope="session")
def model():
    from medsent_spark import load_model

    return load_model(device="cpu")


@pytest.fixture(scope="session")
def sample_files():
    from tests.invented import SAMPLE

    return sorted(SAMPLE.glob("*.csv"))


@pytest.fixture(scope="session")
def sample_lake(spark, sample_files, tmp_path_factory):
    """The sample after one night. Tests must not change it."""
    lake = tmp_path_factory.mktemp("sample") / "lake"
    medsent("run", *sample_files, "--lake", lake)
    return lake


@pytest.fixture
def lake(sample_lake, tmp_path):
    """A copy to change."""
    return shutil.copytree(sample_lake, tmp_path / "舆情 lake")


@pytest.fixture(scope="session")
def review_file(tmp_path_factory):
    from tests.invented import reviews

    path = tmp_path_factory.mktemp("reviews") / "reviews.csv"
    reviews(300).to_csv(path, index=False)
    return path


@pytest.fixture
def browser():
    """Opens a file in headless Chromium, and fails the test on any console error or network request."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1200, "height": 900})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        yield lambda path: page.goto(path.as_uri()) and page
    assert not faults
