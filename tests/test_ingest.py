import random
import shutil

import pandas as pd
import pytest

from tests.conftest import assert_same_tables, medsent, table
from tests.invented import SEARCH_COLUMNS, search_row, write_csv

pytestmark = pytest.mark.usefixtures("spark")
COUNTS = ["read", "new", "updated", "duplicate", "rejected"]


def ingest(folder, *options):
    summary = medsent("ingest", folder / "in", "--lake", folder / "lake", *options)["ingest"]
    return [summary[name] for name in COUNTS]


def dump(folder, name, *rows, mode="w"):
    rows = [search_row(f"45000000000000{number}1", text, when) for number, text, when in rows]
    return write_csv(folder / "in" / name, SEARCH_COLUMNS, rows, mode)


def test_every_record_is_accounted_for_night_after_night(tmp_path):
    first = dump(
        tmp_path,
        "a.csv",
        (1, "排了很久 展开全文c", "2021-01-01 03:00"),
        (2, "很好", "2020-05-01"),
        (2, "很好", "2020-05-01"),
        (3, "", "2020-05-01"),
    )
    (tmp_path / "in" / "photo.jpg").write_bytes(b"\xff\xd8")
    write_csv(tmp_path / "in" / "users.csv", ["用户id", "昵称"], [["1", "甲"]])
    assert ingest(tmp_path) == [4, 2, 0, 1, 1]
    assert ingest(tmp_path) == [0] * 5

    dump(
        tmp_path,
        "a.csv",
        (1, "排了很久但值得", "2021-01-01 03:00"),
        (4, "打13812345678 @张三 ", "昨天"),
        (5, "转发微博", ""),
        (6, "转发抽奖送体检", ""),
        mode="a",
    )
    assert ingest(tmp_path) == [4, 3, 1, 0, 0]
    dump(tmp_path, "replay.csv", (1, "排了很久很久很久很久 展开全文c", "2021-01-01"))
    assert ingest(tmp_path) == [1, 0, 0, 1, 0]
    shutil.move(tmp_path / "in" / "replay.csv", tmp_path / "in" / "renamed.csv")
    assert ingest(tmp_path) == [0] * 5

    posts, files = table(tmp_path / "lake", "posts"), table(tmp_path / "lake", "files")
    assert posts.text.tolist() == ["排了很久但值得", "很好", "打[电话] [用户]", "", "转发抽奖送体检"]
    assert posts.excluded.tolist() == [None, None, None, "bare_repost", "lottery"]
    assert (posts.year[0], posts.source_file[0], posts.source_line[0]) == (2021, str(first), 7)
    assert (files.read == files[COUNTS[1:]].sum(axis=1)).all()
    assert files.status.tolist() == ["read", "read", "skipped", "copy", "read", "skipped"]
    assert table(tmp_path / "lake", "rejected")[["line", "reason"]].to_numpy().tolist() == [[5, "no_text"]]

    assert ingest(tmp_path, "--crawl-date", "2021-03-02", "--accept-rejects")[2] == 1
    assert str(table(tmp_path / "lake", "posts").day[2]) == "2021-03-01"
    stored = b"".join(file.read_bytes() for file in (tmp_path / "lake").rglob("*.json"))
    assert "很好".encode() not in stored and b"\\u5f88" not in stored
    assert "虚构网友" not in posts.to_string() and "1001" not in set(posts.author_hash)


def test_the_gate_holds_until_the_cause_is_fixed(tmp_path):
    write_csv(tmp_path / "in" / "a.csv", ["text", "date"], [["甲", "01/02/2024"], ["乙", "2024-03-04"]])
    for _ in range(2):
        with pytest.raises(SystemExit, match=r"(?s)1 of 2 records.*--day-first"):
            ingest(tmp_path)
    assert (len(table(tmp_path / "lake", "posts")), len(table(tmp_path / "lake", "rejected"))) == (0, 1)
    assert medsent("status", "--lake", tmp_path / "lake")["rejects"] == {"records": 1, "held_files": 1}
    assert ingest(tmp_path, "--accept-rejects") == [2, 1, 0, 0, 1]
    assert ingest(tmp_path) == [0] * 5
    ingest(tmp_path, "--day-first")
    assert sorted(map(str, table(tmp_path / "lake", "posts").day)) == ["2024-02-01", "2024-03-04"]
    assert table(tmp_path / "lake", "rejected").empty


def test_a_bad_tail_fails_on_every_retry_however_good_the_rest_of_its_file(tmp_path):
    file = write_csv(tmp_path / "in" / "a.csv", ["text", "date"], [[f"第{n}条", "2024-03-04"] for n in range(99)])
    ingest(tmp_path)
    write_csv(file, None, [["好", "但是贵", "2024-03-04"]], mode="a")
    for _ in range(2):
        with pytest.raises(SystemExit, match="1 of 1 records"):
            ingest(tmp_path)


def test_input_with_nothing_usable_fails_every_time(tmp_path):
    write_csv(tmp_path / "in" / "users.csv", ["用户id", "昵称"], [["1", "甲"]])
    for _ in range(2):
        with pytest.raises(SystemExit, match="holds posts"):
            ingest(tmp_path)


def test_a_wrong_mapping_or_a_half_written_line_leaves_nothing_behind(tmp_path):
    (file := tmp_path / "in" / "a.csv").parent.mkdir()
    file.write_text("一院,很耐心\n二院,态度很", "utf-8")
    with pytest.raises(SystemExit, match="--column text="):
        ingest(tmp_path)
    ingest(tmp_path, "--column", "text=1")
    ingest(tmp_path, "--column", "text=2,hospital=1")
    file.write_text("一院,很耐心\n二院,态度很差\n", "utf-8")
    ingest(tmp_path, "--column", "text=2,hospital=1")
    assert sorted(table(tmp_path / "lake", "posts")[["hospital", "text"]].to_numpy().tolist()) == [
        ["一院", "很耐心"],
        ["二院", "态度很差"],
    ]


def test_a_new_mapping_spares_the_posts_of_a_file_since_written_over(tmp_path):
    for text in ("周一的", "周二的"):
        write_csv(tmp_path / "in" / "latest.csv", ["text", "院区"], [[text, "东院"]])
        ingest(tmp_path)
    ingest(tmp_path, "--column", "hospital=院区")
    assert table(tmp_path / "lake", "posts").set_index("text").hospital.to_dict() == {"周一的": None, "周二的": "东院"}


@pytest.mark.parametrize("seed", [0, 1])
def test_any_split_into_files_and_nights_gives_the_same_posts(seed, tmp_path):
    chance = random.Random(seed)
    texts, dates = (
        ["好", "好极了", "差极了", "好极了真的 展开全文c", "转发微博"],
        ["2020-05-01", "2020-05-01 08:30", "2020-05-02", ""],
    )
    records = [
        [
            f"45000000000000{chance.randrange(12):02}1",
            chance.choice(texts),
            chance.choice(dates),
            chance.choice(["", "一院", "二院"]),
        ]
        for _ in range(60)
    ]
    header = ["id", "text", "date", "hospital"]
    write_csv(tmp_path / "once" / "in" / "all.csv", header, records)
    ingest(tmp_path / "once")
    chance.shuffle(records)
    for night in range(3):
        part = pd.DataFrame(records[night::3], columns=header)
        write_csv(tmp_path / "in" / f"{night}.csv", header, part[:8].to_numpy())
        part[8:].to_parquet(tmp_path / "in" / f"{night}.parquet")
        ingest(tmp_path)
    assert_same_tables(tmp_path / "lake", tmp_path / "once" / "lake", ["posts"])


def test_new_rules_and_dictionaries_reach_the_stored_posts(tmp_path):
    dump(tmp_path, "a.csv", (1, "我叫了网约护士", "2020-05-01"), (2, "今天看球", "2020-05-01"))
    ingest(tmp_path)
    (tmp_path / "words.txt").write_text("网约护士\t99\n", "gb18030")
    ingest(tmp_path, "--set", f'text.dictionaries=["{tmp_path}/words.txt"]', "--set", 'relevance.include=["護士"]')
    posts = table(tmp_path / "lake", "posts")
    assert (posts.tokens[0], posts.excluded.tolist()) == ("我 叫 了 网约护士", [None, "off_topic"])


def test_the_author_key_is_made_once_and_another_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.delenv("MEDSENT_AUTHOR_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    dump(tmp_path, "a.csv", (1, "很好", "2020-05-01"))
    ingest(tmp_path)
    key = tmp_path / "config" / "medsent" / "author.key"
    assert key.stat().st_mode & 0o077 == 0
    key.write_text("some other key, long enough")
    with pytest.raises(SystemExit, match="author key differs"):
        ingest(tmp_path)
