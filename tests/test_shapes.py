"""Files in the shapes that platforms, offices and databases write. No record is passed over in silence."""

import json
import os

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medsent_spark.readers import limits
from medsent_spark.readers.sources import find_sources
from tests.reading import Reading

WORDS = ["取号机坏了两台，没人来修", "药师把用法写在了盒子上，很贴心", "夜里急诊只有一个大夫在看"]
POSTS = [{"id": f"97000000000000{n:02}1", "text": f"第{n}位说候诊太久", "date": "2025-05-06"} for n in range(6)]


def lines(*objects):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects)


def sheet(header, *rows):
    return "".join(f"{row}\n" for row in (header, *rows))


JSON_SHAPES = {
    "pages": lines({"page": 1, "data": POSTS[:2]}, {"page": 2, "data": POSTS[2:]}, {"page": 3, "data": []}),
    "by hospital": lines({"东城医院": {"reviews": POSTS[:1]}, "西城医院": {"reviews": POSTS[1:]}}),
    "two lists": lines({"posts": POSTS[:2], "anything": POSTS[2:]}),
    "objects with a list": lines(*(post | {"items": [], "pics": [{"url": "u"}]} for post in POSTS)),
    "an envelope": lines({"code": 0, "message": "success", "data": {"list": POSTS}}),
    "by id": lines({post["id"]: post for post in POSTS}),
    "search hits": lines({"hits": {"hits": [{"_score": 1, "_source": post} for post in POSTS]}}),
    "by column": pd.DataFrame(POSTS).to_json(force_ascii=False) + "\n",
    "columns and data": pd.DataFrame(POSTS).to_json(orient="split", force_ascii=False) + "\n",
    "a described holder": lines({"id": 3, "description": "一所综合医院，历史悠久", "reviews": POSTS}),
    "arrays of arrays": lines([POSTS[:2], POSTS[2:4]], POSTS[4:]),
}


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("shape", JSON_SHAPES)
def test_every_post_of_any_json_shape_is_read(read, shape, name):
    reading = read(JSON_SHAPES[shape], name)
    assert (reading.ids, reading.rejects) == ({post["id"] for post in POSTS}, [])


@pytest.mark.parametrize("shape", [shape for shape in JSON_SHAPES if "column" not in shape])
def test_json_too_large_to_hold_gives_the_same_posts(read, shape, monkeypatch):
    whole = read(JSON_SHAPES[shape], "a.json")
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 130)
    streamed = read(JSON_SHAPES[shape], "a.json")
    assert (streamed.posts, streamed.rejects) == (whole.posts, [])


@given(st.data())
def test_one_damaged_object_costs_no_other(tmp_path_factory, data):
    content = json.dumps({"user": {"id": 7}, "pages": [{"list": POSTS[:3]}, {"list": POSTS[3:]}]}, ensure_ascii=False)
    victim = data.draw(st.sampled_from(POSTS))
    whole = json.dumps(victim, ensure_ascii=False)
    place = data.draw(st.sampled_from([at for at, mark in enumerate(whole) if mark in '":']))
    (file := tmp_path_factory.mktemp("json") / "a.json").write_text(
        content.replace(whole, whole[:place] + whole[place + 1 :]), "utf-8"
    )
    reading = Reading(file)
    assert reading.ids == {post["id"] for post in POSTS if post is not victim} and reading.rejects


def test_a_holder_names_its_posts_hospital(read):
    assert [post.hospital for post in read(JSON_SHAPES["by hospital"], "a.json").posts[:2]] == ["东城医院", "西城医院"]


def test_comments_are_read_beside_or_inside_their_post(read):
    listed = [
        {"cid": f"70000000000000000{n}1", "text": text, "create_time": 1746500000} for n, text in enumerate(WORDS)
    ]
    assert read(lines({"status_code": 0, "comments": listed}), "a.json").texts == WORDS
    post = {
        "发布时间": "2025-05-06",
        "微博内容": "周末也开诊了",
        "评论": ["好", "好", {"id": 5, "content": "几点", "replies": ["八点"]}],
    }
    reading = read(lines([post]), "a.json")
    assert (reading.texts, len(reading.ids)) == (["周末也开诊了", "好", "好", "几点", "八点"], 5)
    assert reading.days[:4] == ["2025-05-06"] * 4


def test_posts_with_their_authors_columns_are_not_taken_for_a_list_of_users(read):
    assert read(sheet("用户id,昵称,正文内容,时间", *(f"7,某人,{text},2025-05-06" for text in WORDS))).texts == WORDS


def test_users_beside_the_posts_are_counted(read):
    users = [{"user_id": str(n), "nickname": f"某{n}"} for n in range(150)]
    reading = read(lines({"users": users, "posts": POSTS}), "a.json")
    assert (len(reading.posts), reading.result.reasons) == (6, {"not_a_post": 150})


@pytest.mark.parametrize("header", ["from_time,WB_text,comment,like", "发布时间,博文全文,评论,点赞"])
def test_a_column_of_numbers_is_never_the_text(read, header):
    reading = read(sheet(header, *(f"2025-05-06 09:00,{text},{n + 7},1.2万" for n, text in enumerate(WORDS))))
    assert [(post.text, post.comments, post.likes) for post in reading.posts] == [
        (text, n + 7, 12_000) for n, text in enumerate(WORDS)
    ]
    assert reading.days == ["2025-05-06"] * 3


def test_a_column_of_dates_beats_the_files_name_and_unused_columns_are_named(read):
    rows = (f"{2016 + n}-04-05 10:00:00,2024-01-01,{text},已转交有关科室，感谢您的监督" for n, text in enumerate(WORDS))
    reading = read(sheet("stamp,答复时间,content,答复意见", *rows), "board_2025-06-01.csv")
    assert (reading.days, reading.texts) == (["2016-04-05", "2017-04-05", "2018-04-05"], WORDS)
    assert "prose: '答复意见'" in reading.result.note and "dates: '答复时间'" in reading.result.note


def test_excels_dates_are_known_under_any_name(read):
    assert read(sheet("from,text,paid", "45783.416667,好,45000")).days == ["2025-05-06"]


def test_a_message_board_gives_title_and_body_and_not_the_reply(read):
    header = "留言编号,留言用户,留言主题,留言时间,留言详情,答复意见,点赞数"
    (post,) = read(sheet(header, f"31,B07,停车难,2022/7/8 9:00:00,\t\t{WORDS[0]}\t,您好，您的留言已收悉,10万+")).posts
    assert (post.text, str(post.created_at.date()), post.likes) == (f"停车难\n{WORDS[0]}", "2022-07-08", 100_000)


def test_a_printed_list_is_unwrapped(read):
    (post,) = read(sheet("医院名,医生姓名,科室,评价内容", r"虚构医院,['李某'],['眼科\xa0'],['很细致。  \t']")).posts
    assert (post.hospital, post.doctor, post.department, post.text) == ("虚构医院", "李某", "眼科", "很细致。")


def test_a_late_row_settles_the_order_of_every_date(read):
    reading = read(sheet("date,text", "02/03/2017,早", *(f"2020-01-01,第{n}条" for n in range(300)), "11/30/2017,晚"))
    assert (reading.days[0], reading.rejects) == ("2017-02-03", [])


def test_a_record_is_never_taken_for_the_header(read):
    content = sheet("子,建议,椅子不够", "丑,建议,叫号很快", "护士,评论,多谢，请回13912345678", "寅,意见,门口太堵")
    reading = read(content, columns={"text": 3})
    assert reading.texts == ["椅子不够", "叫号很快", "多谢，请回[电话]", "门口太堵"]
    assert read(content.replace("建议", "意见")).state.status == "unreadable"


CRAWLED = {"creator_hash": "0123456789abcdef", "nickname": "大***鱼", "last_modify_ts": 1760000000000}
SECONDS, MILLISECONDS, XHS = 1746500000, 1746500000000, "66aa00000000000000000abc"
PLATFORMS = {
    f"xiaohongshu-{XHS}": {"note_id": XHS, "title": "", "desc": WORDS[0], "time": MILLISECONDS},
    "xiaohongshu-comment-66bb": {"comment_id": "66bb", "note_id": XHS, "content": WORDS[0], "create_time": MILLISECONDS},
    "douyin-7411": {"aweme_id": "7411", "title": WORDS[0], "desc": WORDS[0], "create_time": SECONDS},
    "douyin-comment-7422": {"comment_id": "7422", "aweme_id": "7411", "content": WORDS[0], "create_time": SECONDS},
    "kuaishou-3xab": {"video_id": "3xab", "title": WORDS[0][:5], "desc": WORDS[0], "create_time": MILLISECONDS},
    "kuaishou-comment-81": {"comment_id": "81", "video_id": "3xab", "content": WORDS[0], "create_time": MILLISECONDS},
    "bilibili-1150": {"video_id": "1150", "title": WORDS[0], "desc": "-", "create_time": SECONDS},
    "bilibili-comment-81": {"comment_id": "81", "video_id": "1150", "content": WORDS[0], "create_time": SECONDS},
    "bilibili-1060": {"dynamic_id": "1060", "text": WORDS[0], "pub_ts": SECONDS},
    "zhihu-19": {"content_id": "19", "content_type": "answer", "content_text": WORDS[0], "title": "急诊怎么样", "desc": "取号机…", "created_time": SECONDS},
    "zhihu-comment-20": {"comment_id": "20", "content_id": "19", "content_type": "answer", "content": WORDS[0], "publish_time": SECONDS},
    "tieba-98": {"note_id": "98", "title": WORDS[0], "desc": "", "tieba_name": "某吧", "publish_time": "2025-05-06 10:53"},
    "tieba-comment-99": {"comment_id": "99", "note_id": "98", "content": WORDS[0], "tieba_name": "某吧", "publish_time": "2025-05-06 10:53"},
}  # fmt: skip


@pytest.mark.parametrize("name", ["search_2025-10-09.jsonl", "search_2025-10-09.csv"])
@pytest.mark.parametrize("post_id", PLATFORMS)
def test_each_platforms_post_has_its_platform_id_and_own_date(read, post_id, name):
    record = PLATFORMS[post_id] | CRAWLED
    reading = read(lines(record) if name.endswith("l") else pd.DataFrame([record]).to_csv(index=False), name)
    (post,) = reading.posts
    assert (post.post_id, post.source, post.text) == (post_id, post_id.split("-")[0], WORDS[0])
    assert reading.days == ["2025-05-06"] and post.author_hash and post.nickname_hash is None


@pytest.mark.parametrize(
    "content",
    [{"医院": 9, "评论": 2}, {"fan_id": "1", "follower_info": {"_id": "2", "description": WORDS[0]}, "_id": "1_2"}],
)
def test_word_counts_and_followers_are_skipped(read, content):
    assert read(lines(content), "a.json").state.status == "skipped"


def test_mongoexport_keeps_its_ids_and_dates(read):
    reading = read(
        lines(
            {"_id": {"$oid": XHS}, "text": "甲", "created_at": {"$date": "2025-05-05T18:00:00Z"}},
            {"mid": {"$numberLong": "5100000000000011"}, "text": "乙", "created_at": {"$date": {"$numberLong": str(MILLISECONDS)}}},
        ),
        "a.json",
    )  # fmt: skip
    assert (reading.ids, reading.days) == ({XHS, "5100000000000011"}, ["2025-05-06"] * 2)


def test_a_hive_table_of_orc_parquet_and_text(tmp_path):
    rows = pd.DataFrame({"content": WORDS[:1], "likes": [3]})
    writers = {
        "000000_0": rows.to_orc,
        "part-00000-ab.c000": rows.to_parquet,
        "000001_0": lambda path: path.write_text(f"{WORDS[0]}\x01\\N\n", "utf-8"),
    }
    for day, (name, write) in enumerate(writers.items(), 1):
        (folder := tmp_path / f"dt=2025050{day}" / "hospital=%E4%B8%80%E9%99%A2").mkdir(parents=True)
        write(folder / name)
        (folder / "_SUCCESS").touch()
    parts = [source for source in find_sources([str(tmp_path)]) if source.format]
    readings = [Reading(source.uri, columns={"text": 1}) for source in parts]
    assert [(each.texts, each.days, each.posts[0].hospital) for each in readings] == [
        (WORDS[:1], [f"2025-05-0{day}"], "一院") for day in (1, 2, 3)
    ]


def test_a_name_in_gbk_and_a_linked_folder_are_like_any_other(tmp_path):
    (tmp_path / "real").mkdir(), (tmp_path / "in").mkdir()
    (tmp_path / "real" / os.fsdecode("评价.csv".encode("gbk"))).write_text("text\n很好\n", "utf-8")
    (tmp_path / "in" / "linked").symlink_to(tmp_path / "real")
    (tmp_path / "real" / "loop").symlink_to(tmp_path / "in")
    reading = Reading(tmp_path / "in")
    assert reading.state.path.endswith("in/linked/评价.csv") and reading.texts == ["很好"]


def test_regions_ratings_and_hashtags_have_one_spelling(read):
    posts = read(
        sheet("text,ip,评分,话题", "好#夜诊#,发布于 广东,４．５,", "好,来自广东,4.5,夜诊", "#夜诊#,广东省,4.5,夜诊")
    ).posts
    assert [(post.region, post.stars, post.hashtags) for post in posts] == [("广东", 4.5, ["夜诊"])] * 3


def test_an_id_is_trusted_only_within_its_source(read):
    east = read(sheet("id,评价内容", "20250007,护士很细心"), "east.csv")
    assert east.ids.isdisjoint(read(sheet("id,评价内容", "20250007,收费处很凶"), "west.csv").ids)
    assert east.ids == read(sheet("id,评价内容", "20250007,护士很细心"), "again.csv").ids


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("订单号,昵称,日期,评价内容", "QX2025000{n},匿名用户,2025-05-06,很好"),
        ("昵称,日期,评价内容", "匿名用户,2025-05-06,很好"),
        ("序号,日期,评价内容", "1{n},2025-05-06,很好"),
        ("Comment_ID,content", "7000000000000000011,第{n}句"),
        ("微博id,评论内容", "4500000000000011,第{n}句"),
        ("id,user,text", "4500000000000011,某{n},第{n}句"),
        ("标题,作者,评论", "{n}院怎么样,过客,不推荐"),
    ],
)
def test_different_peoples_reviews_are_not_merged(read, header, row):
    rows = [row.format(n=n) for n in range(4)]
    first = read(sheet(header, *rows[:3]))
    assert len(first.ids) == 3 and len(first.ids | read(sheet(header, *rows), before=first).ids) == 4


def test_renumbering_a_sheet_or_closing_a_case_changes_no_id(read):
    monday = read(sheet("序号,评价内容,处理状态", "1,很好,待办", "2,很好,待办", "3,太慢,待办"), "monday.csv")
    assert (
        read(sheet("序号,评价内容,处理状态", "1,太慢,办结", "2,很好,办结", "3,很好,办结"), "friday.csv").ids
        == monday.ids
    )


@pytest.mark.parametrize("number", ["13912345678", "44010619850312003X"])
def test_an_id_that_names_a_person_is_hashed(read, number):
    reading = read(sheet("id,text", f"{number},很好", f"{number},很差"), columns={"id": "id"})
    assert len(reading.ids) == 2 and number not in str(reading.posts)


def test_a_date_after_the_time_of_reading_is_no_date(read):
    reading = read(sheet("text,date", "好,2071-05-06"))
    assert (reading.days, reading.result.undated) == ([None], 1) and "future" in reading.result.note


def test_a_file_keeps_its_date_order_when_it_is_written_over(read):
    march = read(sheet("date,text", "25/03/2025,三月"))
    assert read(sheet("date,text", "01/04/2025,四月"), before=march).days == ["2025-04-01"]


def test_two_empty_forms_do_not_become_one_register(read):
    east = read(sheet("序号,日期,评价内容"), "east.csv")
    assert read(sheet("序号,日期,评价内容"), "west.csv", known=[east.state]).state.series != east.state.series
