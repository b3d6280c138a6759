"""A table or a query as input. The same checks run on SQLite here, and on MariaDB and PostgreSQL among the services."""

import pytest
import sqlalchemy as sql

from medsent_spark.readers.database import Query
from tests.conftest import medsent, table
from tests.reading import Reading
from tests.test_night import files_holding

TICKETS = (
    "create table tickets (id int primary key, content varchar(200), created_at timestamp null, changed timestamp null)"
)


def execute(url, *statements):
    engine = sql.create_engine(url.replace("mysql:", "mysql+pymysql:").replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement)
        rows = result.all() if statements and result.returns_rows else None
    engine.dispose()
    return rows


def ticket(number, text, changed):
    return f"insert into tickets values ({number}, '{text}', '2025-05-01 08:30:00', {repr(changed) if changed else 'null'})"


def assert_nights_read_only_what_is_new(url, lake, monkeypatch):
    monkeypatch.setenv("MEDSENT_INGEST__DATABASES__HOTLINE__URL", url)
    described = ["--set", "ingest.databases.hotline.table=tickets", "--set", "ingest.databases.hotline.rising=changed"]

    def night(*statements):
        execute(url, *statements)
        summary = medsent("ingest", "db:hotline", "--lake", lake, *described)["ingest"]
        return [summary[name] for name in ("read", "new", "updated")]

    monday, tuesday = "2025-05-05 09:00:00", "2025-05-06 09:00:00"
    first = [
        ticket(1, "排队太久了真的很失望", monday),
        ticket(2, "很好😷", tuesday),
        ticket(3, "日期有误", "2037-01-01 00:00:00"),
    ]
    assert night(TICKETS, *first, ticket(4, "没有日期", None)) == [4, 4, 0]
    assert night() == [0, 0, 0]
    edit = "update tickets set content = '已解决', changed = '2025-05-07 09:00:00' where id = 1"
    assert night(ticket(5, "同一秒写入", tuesday), edit) == [2, 1, 1]
    posts = table(lake, "posts")
    assert posts.post_id.tolist() == [f"hotline-{number}" for number in range(1, 6)]
    assert posts.text.tolist()[:2] == ["已解决", "很好😷"] and set(posts.source_file) == {"db:hotline"}
    assert files_holding(lake, "planted-password") == []


def test_nights_of_a_table(spark, tmp_path, monkeypatch):
    assert_nights_read_only_what_is_new(f"sqlite:///{tmp_path}/planted-password.db", tmp_path / "lake", monkeypatch)


@pytest.fixture
def url(tmp_path):
    execute(url := f"sqlite:///{tmp_path}/a.db", TICKETS, ticket(1, "甲", None), ticket(2, "乙", None))
    return url


def test_a_query_is_read_from_its_watermark_and_afresh_when_it_changes(url):
    def reading(select, before=None):
        return Reading("db:mine", before, databases={"mine": Query("mine", url, select=select, rising="id")})

    select = "select id, content from tickets where created_at > '2025-01-01 00:00:00' and content not like '%x :y';"
    first = reading(select)
    execute(url, ticket(3, "丙", None))
    second = reading(select, first)
    assert (first.texts, second.texts, reading(select, second).texts) == (["甲", "乙"], ["丙"], [])
    assert reading("select * from tickets", second).texts == ["甲", "乙", "丙"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"table": "absent"}, "no such table"),
        ({"rising": "when"}, "'when' is not among"),
        ({"url": "secret"}, "not valid"),
    ],
)
def test_a_fault_is_named_without_the_url(url, fault, message):
    result = Reading(
        "db:mine", databases={"mine": Query(**{"name": "mine", "url": url, "table": "tickets"} | fault)}
    ).result
    assert result.state.status == "unreadable" and message in result.note
    assert "secret" not in result.note and url not in result.note


def test_a_url_is_refused_on_the_command_line(tmp_path):
    with pytest.raises(SystemExit, match="give db:NAME") as refusal:
        medsent("ingest", "mysql://me:planted-password@127.0.0.1/db", "--lake", tmp_path)
    assert "planted" not in str(refusal.value)
