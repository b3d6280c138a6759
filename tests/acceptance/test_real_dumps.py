import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.data import DATA
from tests.conftest import assert_same_tables, medsent, table
from tests.services.conftest import ROOT
from tests.test_night import assert_figures_follow_from_the_posts

pytestmark = pytest.mark.acceptance
DUMPS = DATA.resolve() / "dumps"
NEEDS = {
    "doctor_letters_no_header": [
        "--column",
        "doctor=1,hospital=2,department=3,created_at=4,text=10",
        "--crawl-date",
        "2019-12-02",
    ],
    "gb18030_no_year": ["--crawl-date", "2020-12-31"],
    "hospital_reviews_excel": ["--crawl-date", "2025-11-15"],
    "keyword_search_2020": ["--crawl-date", "2020-05-20"],
}
WITH_AN_EMPTY_DATE = {"keyword_search_2020": 244}


def count_without_medsent(file):
    if file.suffix == ".xlsx":
        return len(pd.read_excel(file))
    with file.open(encoding="gb18030" if "gb18030" in str(file) else "utf-8-sig", errors="replace", newline="") as text:
        if file.suffix == ".jsonl":
            return sum(bool(line.strip()) for line in text)
        rows = [[cell.lstrip("\ufeff") for cell in row] for row in csv.reader(text) if any(row)]
    # A header may come again, and with other columns.
    return len(rows) if "no_header" in str(file) else sum(row[0] != rows[0][0] for row in rows)


@pytest.mark.parametrize("folder", sorted(path.name for path in DUMPS.glob("*")))
def test_every_folder_ingests_with_the_right_count(folder, spark, tmp_path):
    summary = medsent("ingest", DUMPS / folder, "--lake", tmp_path, *NEEDS.get(folder, []))["ingest"]
    files, posts = table(tmp_path, "files"), table(tmp_path, "posts")
    print(folder, {name: summary[name] for name in ("read", "new", "duplicate", "rejected")})
    assert files.read.tolist() == [count_without_medsent(Path(path)) for path in files.path]
    assert len(posts) == summary["new"] and posts.created_at.isna().sum() == WITH_AN_EMPTY_DATE.get(folder, 0)
    assert not posts.text.str.contains(r"@\w|(?<!\d)1[3-9]\d{9}(?!\d)").any()


def test_the_timelines_by_command_and_by_spark_submit(spark, tmp_path):
    summary = medsent("run", DUMPS / "timelines", "--lake", tmp_path / "a")
    print(summary["score"], summary["topics"]["notes"])
    assert summary["score"]["posts"] > 7000 and len(table(tmp_path / "a", "yearly_sentiment")) == 12
    assert "2009 is too thin" in summary["topics"]["notes"][0]
    assert_figures_follow_from_the_posts(tmp_path / "a")
    (documented,) = re.findall(r"^spark-submit .*", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    line = documented.replace("dumps/", str(DUMPS / "timelines")).replace("--lake lake", f"--lake {tmp_path}/b")
    for _ in range(2):
        subprocess.run(
            ["bash", "-c", f". .venv/bin/activate && {line}"],
            cwd=ROOT,
            check=True,
            env={name: value for name, value in os.environ.items() if "PYSPARK" not in name},
        )
        assert_same_tables(tmp_path / "a", tmp_path / "b", without=())


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(source, tmp_path):
    uv, python = Path(sys.executable).with_name("uv"), tmp_path / "venv" / "bin" / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True)
    if source == "wheel":
        subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+file://{ROOT}"
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, package], check=True)
    environment = {name: value for name, value in os.environ.items() if "SPARK" not in name}
    subprocess.run(
        [python.with_name("medsent"), "run", DUMPS / "timelines" / "2019.csv", "--lake", "lake"],
        cwd=tmp_path,
        check=True,
        env=environment,
    )
    assert len(table(tmp_path / "lake", "topic_opinion")) == 4
