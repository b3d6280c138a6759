import re
import subprocess
import threading
from datetime import date

import psycopg
import pytest

from tests.conftest import medsent, table
from tests.invented import search_row
from tests.services.conftest import ROOT, command, free_port, kill, wait_for
from tests.test_night import night, posts_on

pytestmark = pytest.mark.service
# One statement reads one snapshot, so these agree unless a publication is seen half done.
TOTALS = """select (select sum(posts) from daily_sentiment), (select sum(posts) from yearly_sentiment),
    (select count(*) from post_sentiment), (select sum(posts) from for_the_board)"""


def test_publishing_to_postgres(lake, postgres, monkeypatch):
    monkeypatch.setenv("MEDSENT_WAREHOUSE__URL", postgres)
    database, before = psycopg.connect(postgres, autocommit=True), len(table(lake, "posts"))
    medsent("publish", "--lake", lake, "--set", "warehouse.posts=true")
    database.execute("""create view for_the_board as select * from monthly_sentiment;
        create role analyst; grant select on topic_opinion to analyst; create index by_name on topic_opinion (name)""")
    untouched = "select xmin::text from post_sentiment order by post_id desc limit 1"
    written_by = database.execute(untouched).fetchone()

    # A night lands in the lake alone. Its publication is then killed while it waits for one of its last tables.
    with monkeypatch.context() as patch:
        patch.delenv("MEDSENT_WAREHOUSE__URL")
        night(
            lake,
            [
                *posts_on([date(2024, 7, 1)], "ward", 9),
                search_row("8000000000000001", '护士说"zebraquartz",\n很好', "2024-07-01"),
            ],
        )
    with psycopg.connect(postgres) as blocker:
        blocker.execute("lock table medsent_publication in share mode")
        publisher = subprocess.Popen(command("publish", "--lake", lake))
        wait_for(lambda: database.execute("select 1 from pg_locks where not granted").fetchone())
        assert database.execute(TOTALS).fetchone() == (before,) * 4
        kill(publisher)
    assert database.execute(TOTALS).fetchone() == (before,) * 4

    seen, done = set(), threading.Event()

    def poll():
        with psycopg.connect(postgres, autocommit=True) as reader:
            while not done.wait(0.002):
                seen.add(reader.execute(TOTALS).fetchone())
            seen.add(reader.execute(TOTALS).fetchone())

    (reader := threading.Thread(target=poll)).start()
    try:
        medsent("publish", "--lake", lake)
    finally:
        done.set()
        reader.join()
    assert seen == {(before,) * 4, (before + 10,) * 4}
    assert database.execute(untouched).fetchone() == written_by
    assert database.execute(
        "select has_table_privilege('analyst', 'topic_opinion', 'select'), to_regclass('by_name')"
    ).fetchone() == (True, "by_name")
    assert database.execute("select text from post_sentiment where text like '%zebra%'").fetchall() == [
        ('护士说"zebraquartz",\n很好',)
    ]

    # As a publication that was cut off leaves it.
    database.execute("create table medsent_staging_0 as table post_sentiment")
    medsent("erase", "--lake", lake, "--post", "8000000000000001")
    names = [name for (name,) in database.execute("select tablename from pg_tables where schemaname = 'public'")]
    assert not [
        name for name in names if "staging" in name or "zebra" in str(database.execute(f"table {name}").fetchall())
    ]
    assert "planted-password" not in table(lake, "runs").to_json()


def test_the_documented_queries_run(lake, postgres, monkeypatch):
    monkeypatch.setenv("MEDSENT_WAREHOUSE__URL", postgres)
    database = psycopg.connect(postgres, autocommit=True)
    database.execute("create schema documented; set search_path = documented")
    medsent("publish", "--lake", lake, "--set", "warehouse.schema_name=documented")
    queries = re.findall(r"(?s)```sql\n(.*?)```", (ROOT / "docs" / "warehouse.md").read_text("utf-8"))
    assert len(queries) >= 4 and all(database.execute(query).fetchall() for query in queries)


def test_a_server_that_is_down_is_named_without_the_password(lake, monkeypatch):
    monkeypatch.setenv("MEDSENT_WAREHOUSE__URL", f"postgresql://me:planted-password@127.0.0.1:{free_port()}/figures")
    with pytest.raises(SystemExit, match=r"127\.0\.0\.1/figures failed") as failure:
        medsent("publish", "--lake", lake)
    assert "planted" not in str(failure.value)
