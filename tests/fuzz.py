"""Coverage-guided fuzzing of the JSON and delimited parsers: `python -m tests.fuzz json -max_total_time=600`.

The input is put between two runs of sound records. The parser must not crash or hang, and must account for them all.
"""

import io
import json
import sys

from medsent_spark.readers import binding, contents, delimited, json_documents, json_records, limits, lines, table
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.records import Record, Reject, Unreadable

SOUND = [{"id": f"450000000000000{n}", "date": "2025-05-06", "text": f"sound record {n}"} for n in range(1, 5)]
OPTIONS = ReadOptions(encoding="utf-8")
SEEDS = {
    "json": [
        b'{"user": {"id": 1}, "data": [{"id": "1", "text": "a", "comments": ["b", {"content": "c"}]}]}',
        b'[{"_id": {"$oid": "a"}, "text": "\\ud83d"}, 5, {"message": "ok", "reviews": {"list": []}}]',
    ],
    "delimited": [b'1,2025-05-06,"a\n""b"", c"\r\n', b"id,date,x,text\n,,\n2;x\t\x01\n", b'"' + b"long\n" * 90],
}


def _text(content):
    return lines.decoded(io.BufferedReader(io.BytesIO(content)), OPTIONS)


def _texts(items):
    return [dict(zip(item.header, item.cells, strict=False)).get("text") for item in items if isinstance(item, Record)]


def check_json(data):
    before, after = (b"\n".join(json.dumps(each).encode() for each in part) for part in (SOUND[:2], SOUND[2:]))
    content = b"\n".join((before, data, after))
    by_line = list(json_records.read_json_lines(lines.bounded_lines(_text(content)), OPTIONS, None))
    whole = list(json_records.read_json(_text(content), OPTIONS))
    assert {each["text"] for each in SOUND} <= set(filter(lambda text: isinstance(text, str), _texts(by_line)))
    assert _texts(whole)[:2] == [each["text"] for each in SOUND[:2]]
    # Damage may swallow the records after it, as when it opens a string, but never in silence.
    assert _texts(whole)[-1] == SOUND[-1]["text"] or any(isinstance(item, Reject) for item in whole)
    assert [item.line for item in whole] == list(range(1, len(whole) + 1))


def check_delimited(data):
    rows = [",".join(each.values()).encode() for each in SOUND]
    content = b"\n".join((b"id,date,text", *rows[:2], data, *rows[2:], b""))
    source = list(lines.bounded_lines(_text(content)))
    try:
        items = list(delimited.read_delimited(iter(source), table.Table(OPTIONS, []), None))
    except Unreadable:  # a second header, with no text in it
        return
    numbers = [item.line for item in items]
    assert numbers == sorted(set(numbers)) and numbers[:2] == [2, 3]
    # Each sound row after the input is a record or a reject of its own.
    assert numbers[-2:] == [len(source) - 1, len(source)]


CHECKS = {"json": check_json, "delimited": check_delimited}

if __name__ == "__main__":
    import tempfile
    from pathlib import Path

    import atheris

    kind, *flags = sys.argv[1:]
    limits.RECORD_CHARACTERS = 400  # so that short inputs reach the limit too
    for module in (binding, contents, delimited, json_documents, json_records, lines, table):
        for found in list(vars(module).values()):
            functions = vars(found).values() if isinstance(found, type) else [found]
            for function in functions:
                if getattr(function, "__module__", "") == module.__name__ and hasattr(function, "__code__"):
                    atheris.instrument_func(function)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[kind]):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-max_len=1200", *flags], CHECKS[kind])
        atheris.Fuzz()
