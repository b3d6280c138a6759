import csv
import gzip
import io
import json
import tempfile
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pytest
import xlwt
from deltalake import write_deltalake
from hypothesis import given
from hypothesis import strategies as st

from medsent_spark.readers.dates import parse_date
from medsent_spark.readers.ids import id_from_bid
from medsent_spark.readers.sources import without_secrets
from tests.conftest import medsent
from tests.fuzz import check_delimited, check_json
from tests.invented import SEARCH_COLUMNS, search_row, write_csv
from tests.reading import Reading

BEIJING = ZoneInfo("Asia/Shanghai")
ID, BID = "4470350273848392", "Itw8bg98Q"


def _delimited(rows, delimiter=",", ending="\r\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending).writerows(
        [rows[0], *(row.values() for row in rows)]
    )
    return text.getvalue()


def _xls(path, rows):
    sheet = (book := xlwt.Workbook()).add_sheet("posts")
    for line, cells in enumerate([rows[0], *(row.values() for row in rows)]):
        for column, cell in enumerate(cells):
            sheet.write(line, column, cell)
    book.save(str(path))


WRITERS = {
    "a.csv": lambda path, rows: path.write_bytes(_delimited(rows).encode("utf-8-sig")),
    "semicolons.csv": lambda path, rows: path.write_bytes(_delimited(rows, ";").encode()),
    "a.tsv": lambda path, rows: path.write_bytes(_delimited(rows, "\t").encode("utf-16")),
    "a.csv.gz": lambda path, rows: path.write_bytes(gzip.compress(_delimited(rows).encode())),
    "a.jsonl": lambda path, rows: path.write_text("".join(json.dumps(row) + "\n" for row in rows)),
    "lines.json": lambda path, rows: path.write_text("\n".join(map(json.dumps, rows))),
    "a.json": lambda path, rows: path.write_text(json.dumps(rows, ensure_ascii=False, indent=1), "utf-8"),
    "wrapped.json": lambda path, rows: path.write_text(json.dumps({"user": {"id": 1}, "weibo": rows, "more": 1})),
    "a.xlsx": lambda path, rows: pd.DataFrame(rows).to_excel(path, index=False, engine="xlsxwriter"),
    "a.xls": _xls,
    "a.parquet": lambda path, rows: pd.DataFrame(rows).to_parquet(path),
    "delta": lambda path, rows: write_deltalake(path, pd.DataFrame(rows)),
}
AWKWARD = st.text("医生好abc12 ,;\t\n\"'\\{}[]😷", max_size=30).map(lambda text: f"始{text}终")


@pytest.mark.parametrize("name", WRITERS)
@given(st.lists(st.tuples(AWKWARD, st.datetimes(datetime(2009, 1, 1), datetime(2025, 1, 1))), min_size=1, max_size=8))
def test_records_come_back_exactly(name, records):
    rows = [
        {"id": f"45000000000{n:04}1", "text": text, "created_at": f"{at:%Y-%m-%d %H:%M:%S}"}
        for n, (text, at) in enumerate(records)
    ]
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](Path(folder, name), rows)
        reading = Reading(Path(folder, name))
    assert [(post.post_id, post.text, f"{post.created_at:%Y-%m-%d %H:%M:%S}") for post in reading.posts] == [
        tuple(row.values()) for row in rows
    ]
    assert not reading.rejects


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", "医生很耐心，护士也很细心"),
        ("big5", "醫生很有耐心，護理師也很親切"),
        ("utf-16-le", "医生很耐心"),
        ("cp1252", "Perché è così caro?"),
    ],
)
def test_encodings_are_detected(read, encoding, text):
    assert read(f"text,stars\n{text},5\n".encode(encoding)).texts == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_a_bad_byte_costs_one_record(read, encoding):
    lines = [f"医生很耐心，排队却很久{n},2020-01-02\n".encode(encoding) for n in range(6)]
    reading = read(b"text,date\n" + b"".join(lines[:2]) + b"\xff" + b"".join(lines[2:]))
    assert ([text[-1] for text in reading.texts], reading.rejects) == (list("01345"), [(4, "bad_bytes")])


@pytest.mark.parametrize("last", ["丙", '"丙,丁"', '丙"'])
@pytest.mark.parametrize("header", ["id,text,date", "id,text,note"])
def test_a_torn_quote_costs_one_record(read, header, last):
    rows = zip(["甲", '"破', "乙", last], range(4), strict=True)
    reading = read(header + "\n" + "".join(f"450000000000000{n + 1},{text},2020-01-02\n" for text, n in rows))
    assert ([text[0] for text in reading.texts], reading.rejects) == (["甲", "乙", "丙"], [(3, "torn_quote")])


def test_a_bad_object_costs_one_record_of_a_json_array(read):
    reading = read('[{"text": "甲"}, {"text": "破}, {"text": "乙"}, 5, {"other": 1}, {"text": "丙\\ud83d"}]', "a.json")
    assert (reading.texts, [reason for _, reason in reading.rejects]) == (
        ["甲", "乙", "丙"],
        ["invalid_json", "not_an_object", "no_text"],
    )


def test_titles_blank_rows_and_repeated_headers_are_not_records(read):
    reading = read(
        "sep=;\n评论\n导出于 2024\n\n Review_Text ;STARS;\n好,很好;5;\n;;\n\ufeff Review_Text ;STARS;\n差;1;\n"
    )
    assert ([(post.text, post.stars, post.source_line) for post in reading.posts], reading.rejects) == (
        [("好,很好", 5, 6), ("差", 1, 9)],
        [],
    )


def test_a_rating_without_words_is_a_review_but_a_total_is_not(read):
    reading = read("user,text,stars\n甲,,4 星\n乙,好,#DIV/0!\n,,9\n")
    assert ([post.stars for post in reading.posts], reading.rejects) == ([4, None], [(4, "no_text")])


def test_an_array_is_read_under_a_json_lines_name(read):
    assert read('[\n{"text": "甲"},\n{"text": "乙"}\n]', "a.jsonl").texts == ["甲", "乙"]


def test_in_a_file_of_one_column_a_comma_is_text(read):
    assert read("text\n好,很好\n差;很差\n评论\n").texts == ["好,很好", "差;很差", "评论"]


def test_an_unquoted_separator_is_rejected_and_not_misread(read):
    assert read("date,text\n2020-01-02,好,但是贵\n").rejects == [(2, "wrong_field_count")]


CRAWLERS = {
    "weibo-search": ("a.csv", _delimited([dict(zip(SEARCH_COLUMNS, search_row(ID, "医生很好", "2020-02-10 08:30"), strict=True))])),
    "weiboSpider": ("a.csv", f"微博id,微博正文,发布位置,发布时间,点赞数\n{BID},医生很好,无,2020-02-10 08:30,1万\n"),
    "weiboSpider json": ("a.json", json.dumps({"user": {"id": "1"}, "weibo": [{"id": BID, "content": "医生很好", "publish_time": "2020-02-10 08:30"}]})),
    "weibo-crawler": ("a.csv", f"id,bid,正文,位置,日期,工具,完整日期,源用户id,源微博正文\n{ID}\t,{BID},医生很好,,2020-02-10,,2020-02-10 08:30:00\n"),
    "weibo-crawler shifted": ("a.csv", f"id,bid,正文,位置,日期,工具\n4.47035E+15,{BID},医生很好,,北京,2020-02-10 08:30,手机\n"),
    "WeiboSpider": ("a.jsonl", json.dumps({"_id": ID, "mblogid": BID, "created_at": "Mon Feb 10 08:30:00 +0800 2020", "content": "医生很好", "user": {"_id": "1"}})),
    "MediaCrawler": ("a.json", json.dumps([{"note_id": ID, "content": "医生很好", "create_time": 1581323400, "create_date_time": "2020-02-10 08:30:00+08:00"}])),
}  # fmt: skip


@pytest.mark.parametrize("crawler", CRAWLERS)
def test_one_post_is_the_same_from_every_crawler(read, crawler):
    reading = read(*reversed(CRAWLERS[crawler]))
    (post,) = reading.posts
    assert (post.post_id, post.text, post.created_at) == (ID, "医生很好", datetime(2020, 2, 10, 8, 30, tzinfo=BEIJING))
    assert reading.state.layout == crawler.split()[0]


@pytest.mark.parametrize(
    "comment",
    [
        {"comment_id": ID, "note_id": "4400000000000001", "content": "同意"},
        {"id": ID, "weibo_id": "4400000000000001", "user_screen_name": "甲", "text": "同意"},
        {"_id": int(ID), "content": "同意", "comment_user": {"_id": "1"}},
    ],
)
def test_a_comment_has_a_key_of_its_own(read, comment):
    assert read(json.dumps(comment), "a.jsonl").posts[0].post_id == f"comment-{ID}"


def test_weibo_search_gives_its_keyword_and_its_wider_rows(tmp_path):
    rows = [search_row(ID, "@健康助手医生很好", "2020-02-10", 艾特用户="健康助手", ip="湖北")]
    (post,) = Reading(write_csv(tmp_path / "结果文件" / "挂号" / "挂号.csv", SEARCH_COLUMNS[:17], rows)).posts
    assert (post.keyword, post.region, post.text) == ("挂号", "湖北", "[用户]医生很好")


def test_ids():
    assert id_from_bid(BID) == ID


@pytest.mark.parametrize("damaged", ["4.47E+15", "4470350273848390", "无", "1"])
def test_posts_are_never_merged_on_a_doubtful_id(read, damaged):
    first, second = read(f"id,text\n{damaged},医生很好\n{damaged},护士很差\n").posts
    assert first.post_id != second.post_id


def test_a_derived_id_tells_people_apart_and_ignores_what_changes(read):
    monday = read("text,who,likes,date\n很好,甲,1,昨天\n很好,乙,1,昨天\n", "a.csv").posts
    friday = read("date,likes,who,text\n5天前,80,乙,很好\n5天前,9,甲,很好\n", "b.csv").posts
    assert monday[0].post_id == friday[1].post_id != friday[0].post_id == monday[1].post_id


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [
        ("2020/3/4 8:43", "2020-03-04 08:43"),
        ("2019.11.18 ", "2019-11-18 00:00"),
        ("2021年01月05日 下午2:30", "2021-01-05 14:30"),
        ("Sat Oct 01 12:00:00 +0800 2022", "2022-10-01 12:00"),
        ("2021-12-31T19:00:00Z", "2022-01-01 03:00"),
        (1664596800, "2022-10-01 12:00"),
        ("1664596800000", "2022-10-01 12:00"),
        (44835.5, "2022-10-01 12:00"),
        ("20221001", "2022-10-01 00:00"),
        ("25/03/2021 1:05 PM", "2021-03-25 13:05"),
        ("1 Oct 2022", "2022-10-01 00:00"),
        ("刚刚", "2023-01-02 09:00"),
        ("5分钟前", "2023-01-02 08:55"),
        ("今天 08:30", "2023-01-02 08:30"),
        ("昨天20:26", "2023-01-01 20:26"),
        ("12月30日 12:30", "2022-12-30 12:30"),
        ("2 個月前", "2022-11-02 09:00"),
        ("a year ago", "2022-01-02 09:00"),
    ],
)
def test_date_spellings(spelt, meant):
    assert f"{parse_date(spelt, BEIJING, datetime(2023, 1, 2, 9, tzinfo=BEIJING)).at:%Y-%m-%d %H:%M}" == meant


@pytest.mark.parametrize(
    ("spelt", "problem"),
    [
        ("01/02/2024", "ambiguous_date"),
        ("昨天", "needs_crawl_date"),
        ("2020-13-01", "unreadable_date"),
        ("12", "unreadable_date"),
        ("May 2020", "unreadable_date"),
    ],
)
def test_dates_are_not_guessed(spelt, problem):
    assert parse_date(spelt, BEIJING)[::3] == (None, problem)


def test_a_post_whose_date_cannot_be_read_is_kept_and_counted(read):
    reading = read("text,date\n好,记不清了\n差,2020-01-02\n")
    assert (reading.texts, reading.result.undated) == (
        ["好", "差"],
        1,
    ) and "1 dates cannot be read" in reading.result.note


def test_where_a_crawl_date_comes_from(read):
    def day(*arguments, **options):
        return str(read(*arguments, **options).posts[0].created_at)[:10]

    assert day("text,date\n好,昨天\n") == "None"
    assert day("text,date\n好,昨天\n", "dump_2021-05-02.csv") == "2021-05-01"
    assert day("text,date\n好,昨天\n", crawl_date="2022-05-02") == "2022-05-01"
    assert day("text,date,crawl_time\n好,昨天,2023-05-02\n", crawl_date="2022-05-02") == "2023-05-01"
    assert day("text\n好\n", "2020-01-20.csv") == "2020-01-20"
    assert day("text,stars\n好,5\n", "reviews-2020-01-20.csv") == "None"
    assert day("text,date\n好,01/02/2024\n差,25/02/2024\n") == "2024-02-01"


def test_an_unknown_layout_shows_its_columns_and_the_mapping_to_write(tmp_path):
    file = write_csv(
        tmp_path / "letters.csv", None, [["王医生", "一院", "电话13812345678"], ["李医生", "二院", "很耐心"]]
    )
    with pytest.raises(SystemExit, match=r"(?s)1 '王医生', 2 '一院', 3 '电话\[电话\]'.*--column text="):
        medsent("inspect", file)
    found = medsent("inspect", file, "--column", "text=3", "--column", "hospital=2")
    assert (found["read"], found["kept"], found["posts"][1]["hospital"]) == (2, 2, "二院")


def test_every_sheet_with_posts_is_read_and_merged_cells_fill_down(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["说明"])
    for name in ("一院", "二院"):
        sheet = book.create_sheet(name)
        for row in (["医院", "评价内容", "日期"], [name, "好", datetime(2020, 1, 2)], [None, "差", None]):
            sheet.append(row)
        sheet.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    reading = Reading(tmp_path / "a.xlsx")
    assert [post.hospital for post in reading.posts] == ["一院", "一院", "二院", "二院"]
    assert "Sheet" in reading.result.note


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@given(st.data())
def test_a_file_read_as_it_grows_gives_the_posts_of_the_whole(name, data):
    rows = [{"date": "2020-01-15", "text": f'第{n}条\n"好",还行'[: 3 + n * 2]} for n in range(6)]
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](path := Path(folder, name), rows)
        content, whole, reading, posts = path.read_bytes(), Reading(path), None, []
        for end in [*sorted(data.draw(st.sets(st.integers(15, len(content) - 1), max_size=4))), len(content)]:
            path.write_bytes(content[:end])
            reading = Reading(path, reading)
            posts = [post for post in posts if post.post_id not in reading.withdrawn] + reading.posts
            assert reading.result.reasons.keys() <= {"unfinished"}
    assert list(dict.fromkeys(posts)) == whole.posts


def test_the_ledger_knows_a_copy_a_touched_file_and_a_rewritten_one(read):
    first = read("text\n甲\n乙\n")
    assert read("text\n甲\n乙\n", "renamed.csv", known=[first.state]).state.status == "copy"
    assert read("text\n甲\n乙\n", before=first).texts == []
    assert read("text\n丙\n乙\n丁\n", before=first).texts == ["丙", "乙", "丁"]


def test_limits(read):
    assert read(f"text,n\n甲,1\n{'长' * 1_100_000},2\n乙,3\n").rejects == [(3, "too_large")]
    spread = read('text,n\n甲,1\n"' + "长长长长\n" * 250_000 + '",2\n乙,3\n')
    assert (spread.texts, spread.rejects) == (["甲", "乙"], [(3, "too_large")])
    for depth in (40, 100_000):
        assert read('{"text":"甲"}\n{"text":"深","x":' + "[" * depth + "]" * depth + "}\n", "a.jsonl").rejects == [
            (2, "too_deep")
        ]
    assert read(gzip.compress(b"text\n" + b"a" * 50_000_000), "a.csv.gz").state.status == "unreadable"


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz"])
def test_a_damaged_file_is_named_as_such(read, name):
    assert read(b"PK not what it says", name).rejects == [(1, "damaged_file")]


def test_a_uri_is_stored_without_its_secrets():
    assert without_secrets("https://me:secret@host/a.csv?signature=secret") == "https://host/a.csv"
    assert without_secrets("s3://bucket/a?b.csv") == "s3://bucket/a?b.csv"


@pytest.mark.parametrize(
    "damage", [b'id,date,x,text\n"a', b'"' + b"long\n" * 250_000], ids=["wider header", "too long"]
)
def test_an_open_quote_never_swallows_the_records_after_it(damage):
    check_delimited(damage)


@given(st.text('{}[]",:\n\\a1 ', max_size=40))
def test_any_damage_is_accounted_for(damage):
    check_json(damage.encode())
    check_delimited(damage.encode())
