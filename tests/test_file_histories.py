"""Whatever happens to its files, the lake holds the latest version of every record that was ever read, once."""

import contextlib
import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from medsent_spark.lake.lake import Lake
from medsent_spark.stages.ingest.ledger import Ledger
from tests.conftest import medsent, table
from tests.invented import write_csv

KINDS = {"weibo": "微博id", "numbered": "序号", "row id": "id", "ticket": "工单号", "signed": "昵称"}
SYLLABLES = "挂号排队候诊取药缴费复查住院手术护士大夫耐心冷淡干净嘈杂太贵很快"


@dataclass(frozen=True)
class Record:
    number: int
    day: int
    words: str

    def texts(self, name):
        """What each of its two text columns says."""
        return {column: f"{name}之{self.number}{mark}{self.words}" for column, mark in (("内容", "甲"), ("补充", "乙"))}


class History:
    """One document, what may happen to it, and what the lake should make of that."""

    def __init__(self, folder, number, chance):
        self.chance, self.name, self.kind = chance, f"第{number}份", list(KINDS)[number % len(KINDS)]
        self.folder, self.number, self.column, self.names, self.count = folder, number, "内容", 0, 0
        self.path, self.rows, self.rules = self._new_path(), [], {}
        self.expected, self.done = {}, []
        self.append(count=8)

    def append(self, count=2):
        for _ in range(count):
            self.count += 1
            self.rows.append(Record(self.count, self.chance.randrange(1, 29), self._words(12)))

    def edit(self):
        place = self.chance.randrange(len(self.rows))
        record = self.rows[place]
        edits = [{"day": record.day % 28 + 1}, {"words": record.words[:-3] + self._words(self.chance.choice([1, 5]))}]
        self.rows[place] = replace(record, **self.chance.choice(edits))

    def truncate(self):
        self.rows = self.rows[:-1] if len(self.rows) > 7 else self.rows

    def overwrite(self):
        self.rows = []
        self.append(count=8)

    def rename(self):
        if self.path.exists():
            self.path = self.path.rename(self._new_path())

    def copy(self):
        """The work goes on in the copy, and the old file stays as it is."""
        self.path = self._new_path()

    def remap(self):
        self.column = "补充" if self.column == "内容" else "内容"

    def write(self):
        rows = [[self._key(row), f"2025-05-{row.day:02}", *row.texts(self.name).values()] for row in self.rows]
        write_csv(self.path, [KINDS[self.kind], "日期", "内容", "补充"], rows)
        self.rules[self.path.name] = self.column

    def was_read(self):
        self.expected |= {row.number: (row.texts(self.name)[self.column], row.day) for row in self.rows}

    def _key(self, row):
        return {
            "weibo": f"45{self.number:06}{row.number:07}1",
            "ticket": f"GD2025{row.number:05}",
            "signed": f"网民{row.number}",
        }.get(self.kind, row.number)

    def _words(self, count):
        return "".join(self.chance.choices(SYLLABLES, k=count))

    def _new_path(self):
        self.names += 1
        return self.folder / f"doc{self.number}-{self.names}.csv"


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_at(commit):
    """Stops a run just before its nth write to the lake, as a kill there would."""
    left = [commit]

    def guarded(write):
        def write_or_die(*arguments, **options):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return write(*arguments, **options)

        return write_or_die

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        for name in ("put", "append", "upsert", "delete", "overwrite"):
            patch.setattr(Lake, name, guarded(getattr(Lake, name)))
        patch.setattr(Ledger, "finish", guarded(Ledger.finish))
        yield


STEPS = ("append", "edit", "edit", "truncate", "overwrite", "rename", "copy", "remap")


@pytest.mark.parametrize(
    ("seed", "documents", "nights"),
    [(0, 100, 3), *(pytest.param(seed, 200, 7, marks=pytest.mark.acceptance) for seed in (1, 2, 3))],
)
def test_the_lake_holds_the_latest_version_of_every_record_once(spark, tmp_path, seed, documents, nights):
    """The documents are independent, so that one Spark job tries as many histories as there are."""
    chance, conf, lake = random.Random(seed), tmp_path / "medsent.toml", tmp_path / "lake"
    histories = [History(tmp_path / "in", number, chance) for number in range(documents)]

    def ingest():
        for history in histories:
            history.write()
        rules = [rule for history in histories for rule in history.rules.items()]
        conf.write_text(
            "".join(f'[[ingest.files]]\nmatch = "{name}"\ncolumns.text = "{text}"\n' for name, text in rules), "utf-8"
        )
        medsent("ingest", tmp_path / "in", "--lake", lake, "--conf", conf)

    def live(steps):
        for history in histories:
            history.done.append(taken := chance.choices(steps, k=chance.randrange(3)))
            for step in taken:
                getattr(history, step)()

    for night in range(nights):
        if night:
            live(STEPS)
        if night % 2:
            with killed_at(chance.randrange(3)):
                ingest()
            # Whether a record that a killed run read is in the lake is open, so none leaves its file before the retry.
            live([step for step in STEPS if step not in ("truncate", "overwrite", "copy")])
        ingest()
        posts, wrong = table(lake, "posts"), []
        for history in histories:
            history.was_read()
            own = posts[posts.text.str.startswith(history.name)]
            found = Counter((text, day.day) for text, day in zip(own.text, own.day, strict=True))
            if found != (expected := Counter(history.expected.values())):
                wrong.append(f"{history.kind} {history.done}: extra {[*found - expected]}, lost {[*expected - found]}")
        assert not wrong, "\n".join(wrong)
