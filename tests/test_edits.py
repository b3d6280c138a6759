"""Which vanished post a record is taken to be an edit of."""

import pytest

from medsent_spark.stages.ingest.edits import Facts, edited_pairs

LONG, OTHER = "取号机坏了两台，没人来修", "药师把用法写在了盒子上"


def facts(post_id, text=LONG, number="", date=1, line=2):
    return Facts(post_id, number, line, date, text, text, whose=0, has_author=False)


@pytest.mark.parametrize(
    ("post", "record", "in_any_file", "in_a_new_version"),
    [
        ({"number": "1"}, {"number": "2"}, True, True),  # renumbered
        ({"number": "1"}, {"number": "1", "date": 2}, True, True),
        ({"number": "1"}, {"number": "1", "text": LONG + "，三天了"}, True, True),
        ({"number": "1"}, {"number": "1", "text": OTHER}, False, True),
        ({"number": "1"}, {"number": "1", "text": OTHER, "date": 2}, False, False),
        ({"number": "1", "text": "很好"}, {"number": "1", "text": "很好", "date": 2}, False, True),
        ({"number": "GD2025001"}, {"number": "GD2025002"}, False, False),
        ({}, {"date": 2, "line": 9}, False, True),
        ({}, {"text": OTHER}, False, False),
        ({"text": "很好"}, {"text": "很好", "date": 2, "line": 9}, False, False),  # a window that has moved on
    ],
)
def test_a_pair_needs_evidence(post, record, in_any_file, in_a_new_version):
    for is_new_version, is_paired in ((False, in_any_file), (True, in_a_new_version)):
        pairs = list(edited_pairs([facts("old", **post)], [facts("new", **record)], is_new_version))
        assert pairs == [("new", "old")] * is_paired


def test_a_post_is_replaced_by_one_record_only():
    assert list(edited_pairs([facts("old")], [facts("a", line=2), facts("b", line=3)], True)) == [("a", "old")]
