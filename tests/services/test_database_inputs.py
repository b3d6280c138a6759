import time

import pytest

from tests.conftest import medsent, table
from tests.test_databases import assert_nights_read_only_what_is_new, execute

pytestmark = [pytest.mark.service, pytest.mark.usefixtures("spark")]


def test_nights_of_a_table_in_mariadb(mariadb, tmp_path, monkeypatch):
    assert_nights_read_only_what_is_new(mariadb, tmp_path, monkeypatch)


def test_nights_of_a_table_in_postgres(postgres, tmp_path, monkeypatch):
    assert_nights_read_only_what_is_new(postgres, tmp_path, monkeypatch)


def rows_sent(url):
    return int(execute(url, "show global status like 'Rows_sent'")[0][1])


@pytest.mark.acceptance
def test_a_million_rows_then_a_night_of_a_thousand(mariadb, tmp_path, monkeypatch):
    """A hundred rows share each second, and the first night ends halfway through one."""
    monkeypatch.setenv("MEDSENT_INGEST__DATABASES__CALLS__URL", mariadb)
    described = ["--set", "ingest.databases.calls.table=calls", "--set", "ingest.databases.calls.rising=created_at"]
    execute(mariadb, "create table calls (id int primary key, content text, created_at datetime, index (created_at))")
    for first, last in ((50, 1_000_049), (1_000_050, 1_001_049)):
        execute(
            mariadb,
            "insert into calls select seq, concat('第', seq, '位来电人反映门诊排队太久，希望增开窗口'), "
            f"'2025-05-01' + interval seq div 100 second from seq_{first}_to_{last}",
        )
        started, before = time.perf_counter(), rows_sent(mariadb)
        summary = medsent("ingest", "db:calls", "--lake", tmp_path, *described)["ingest"]
        sent = rows_sent(mariadb) - before
        print(f"{summary['read']:,} rows in {time.perf_counter() - started:.0f} s; the server sent {sent:,}")
        assert summary["read"] == summary["new"] == last - first + 1
    assert sent < 1100 and table(tmp_path, "posts").post_id.nunique() == 1_001_000
