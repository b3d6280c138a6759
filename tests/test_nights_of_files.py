"""What later nights make of files that are edited, remedied, renamed or erased from."""

import hashlib
import json
import shutil

import pandas as pd
import pytest
from deltalake import write_deltalake

from tests.conftest import medsent, table
from tests.test_night import files_holding
from tests.test_shapes import CRAWLED, PLATFORMS, WORDS, lines, sheet

pytestmark = pytest.mark.usefixtures("spark")


class Folder:
    def __init__(self, root):
        self.input, self.lake = root / "in", root / "lake"

    def write(self, name, content, mode="w", encoding="utf-8"):
        (self.input / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.input / name).open(mode, encoding=encoding) as file:
            file.write(content)

    def ingest(self, *options):
        return medsent("ingest", self.input, "--lake", self.lake, *options)["ingest"]

    def posts(self, column="day"):
        posts = table(self.lake, "posts")
        return sorted(zip(posts.text, posts[column].astype(str), strict=True))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_an_edit_replaces_its_record_and_a_reused_name_loses_nothing(folder):
    header = "序号,日期,评价内容,处理状态"
    folder.write(
        "register.csv",
        sheet(header, f"1,2025-05-01,{WORDS[0]},待办", "2,2025-05-02,很好,待办", "3,2071-05-03,还行,待办"),
    )
    folder.write("latest.csv", sheet("id,date,text", "1,2025-06-01,上午的第一条反映", "2,2025-06-01,上午的第二条反映"))
    folder.ingest()
    before = set(table(folder.lake, "posts").post_id)
    folder.write(
        "register.csv",
        sheet(header, f"1,2025-05-01,{WORDS[0]},办结", "2,2025-05-02,很好,办结", "3,2025-05-03,还行,办结"),
    )
    folder.write("latest.csv", sheet("id,date,text", "1,2025-06-01,下午的第一条反映", "2,2025-06-01,下午的第二条反映"))
    summary, posts = folder.ingest(), folder.posts()
    assert (summary["new"], summary["updated"], summary["duplicate"]) == (2, 1, 2)
    assert len(posts) == 7 and ("还行", "2025-05-03") in posts and before < set(table(folder.lake, "posts").post_id)


def test_a_file_keeps_how_it_was_read_and_a_remedy_reaches_only_those_in_want(folder):
    folder.write("mapped.csv", sheet("评价内容,补充", f"总体来说还可以，就这样,{WORDS[0]}"))
    folder.ingest("--column", "text=补充")
    folder.write("mapped.csv", f"没有别的意见了，谢谢,{WORDS[1]}\n", "a")
    folder.write("days.csv", sheet("date,text", "25/03/2025,日在前"))
    folder.write("months.csv", sheet("date,text", "03/25/2025,月在前", "03/04/2025,三月四日"))
    folder.write("unsure.csv", sheet("date,text", "01/02/2025,二月一日"))
    with pytest.raises(SystemExit, match=r"(?s)--day-first.*4 new posts were taken in"):
        folder.ingest()
    folder.write("days.csv", "01/04/2025,四月一日\n", "a")
    folder.write("gbk.csv", sheet("date,text", "2025-01-01,国标"), encoding="gbk")
    for _ in range(2):
        folder.ingest("--day-first", "--encoding", "gb18030")
    days = {
        "日在前": "03-25",
        "四月一日": "04-01",
        "月在前": "03-25",
        "三月四日": "03-04",
        "二月一日": "02-01",
        "国标": "01-01",
    }
    assert folder.posts() == sorted(
        [*((text, f"2025-{day}") for text, day in days.items()), *((text, "None") for text in WORDS[:2])]
    )


def test_a_correction_takes_effect_once(folder, tmp_path):
    folder.write("a.csv", sheet("date,text", "昨天,相对"))
    folder.write("b.csv", sheet("text,补充", "错列,对列"))
    write_deltalake(folder.input / "delta", pd.DataFrame({"text": ["旧列"], "other": ["新列"]}))
    folder.ingest("--crawl-date", "2025-05-02")
    folder.ingest("--crawl-date", "2025-06-02")
    (folder.input / "b.csv").rename(folder.input / "survey.csv")
    rules = {"survey.csv": "补充", "delta": "other"}
    (conf := tmp_path / "medsent.toml").write_text(
        "".join(f'[[ingest.files]]\nmatch = "{name}"\ncolumns.text = "{column}"\n' for name, column in rules.items()),
        "utf-8",
    )
    folder.ingest("--conf", conf)
    assert folder.posts() == [("对列", "None"), ("新列", "None"), ("相对", "2025-06-01")]
    assert folder.ingest("--conf", conf, "--crawl-date", "2025-06-02")["files"] == {"unchanged": 3}


def test_a_bad_file_holds_back_publication_but_not_the_other_files_posts(folder):
    folder.write("broken.xlsx", "not a workbook")
    for text in WORDS[:2]:
        folder.write("latest.csv", sheet("text,pic", f"{text},", *[",https://example.org/1.jpg"] * 3))
        with pytest.raises(SystemExit, match="cannot be read"):
            medsent("run", folder.input, "--lake", folder.lake)
    assert [text for text, _ in folder.posts()] == WORDS[:2] and not (folder.lake / "report.html").exists()
    (folder.input / "broken.xlsx").unlink()
    folder.write("latest.csv", ",https://example.org/2.jpg\n", "a")
    assert folder.ingest()["reasons"] == {"no_text": 1}


def test_a_recrawl_keeps_the_highest_counts_and_causes_no_rescoring(folder):
    for night, (likes, reposts) in enumerate([("9000", "7"), ("1.2万", "5")]):
        folder.write(
            f"{night}.csv", sheet("微博id,微博正文,点赞数,转发数", f"4500000000000011,{WORDS[0]},{likes},{reposts}")
        )
        folder.ingest()
        assert medsent("score", "--lake", folder.lake)["score"]["posts"] == 1 - night
    assert table(folder.lake, "posts")[["likes", "reposts"]].to_numpy().tolist() == [[12_000, 7]]


def test_authors_named_by_a_path_or_a_hash_are_in_no_table_and_can_be_erased(folder):
    timeline = sheet("微博id,微博正文,发布时间,点赞数", f"Itw8bg91Q,{WORDS[0]},2025-05-06 10:00,0")
    folder.write("虚构旧名/7770001234.csv", timeline)
    folder.write("虚构旧名/img/1.jpg", "")
    folder.write("虚构新名/7770001234.csv", timeline.replace("91Q", "92Q"))
    note = next(iter(PLATFORMS.values())) | CRAWLED | {"desc": WORDS[1]}
    mine = note | {"note_id": "1" * 24, "desc": WORDS[2], "creator_hash": hashlib.sha256(b"u42").hexdigest()[:16]}
    folder.write("xhs.jsonl", lines(note, mine))
    printed = json.dumps(medsent("run", folder.input, "--lake", folder.lake), ensure_ascii=False)
    for name in ("虚构旧名", "虚构新名", "7770001234"):
        assert name not in printed and files_holding(folder.lake, name) == []
    with pytest.raises(SystemExit, match="masked name"):
        medsent("erase", "--lake", folder.lake, "--author", CRAWLED["nickname"])
    assert medsent("erase", "--lake", folder.lake, "--author", "虚构旧名", "--author", "u42")["erase"]["posts"] == 3
    shutil.move(folder.input / "虚构新名", folder.input / "虚构又改")
    folder.write("虚构又改/7770001234.csv", f"Itw8bg93Q,{WORDS[0]},2025-05-07 10:00,0\n", "a")
    assert folder.ingest()["reasons"] == {"erased": 2} and [text for text, _ in folder.posts()] == WORDS[1:2]


def test_erase_reaches_what_it_can_with_the_warehouse_down_and_names_the_rest(folder, tmp_path, monkeypatch):
    folder.write(
        "a.csv",
        sheet(
            "id,date,text", "4500000000000011,2025-05-06,zebraquartz医生很好", f"4500000000000021,2025-05-06,{WORDS[0]}"
        ),
    )
    medsent("run", folder.input, "--lake", folder.lake, "--set", "warehouse.posts=true")
    medsent("export", "--lake", folder.lake, "--output", tmp_path / "all.xlsx")
    medsent("report", "--lake", folder.lake, "--output", tmp_path / "other.html", "--language", "en")
    earlier = (tmp_path / "other.html").read_text("utf-8")
    assert folder.lake / "warehouse.db" in files_holding(folder.lake, "zebraquartz")
    monkeypatch.setenv("MEDSENT_WAREHOUSE__URL", f"sqlite:///{tmp_path}/no/such/folder.db")
    with pytest.raises(SystemExit, match=r"(?s)1 posts are erased.*folder\.db failed.*all\.xlsx"):
        medsent("erase", "--lake", folder.lake, "--post", "4500000000000011")
    assert files_holding(folder.lake, "zebraquartz") == [] and (tmp_path / "other.html").read_text("utf-8") != earlier
