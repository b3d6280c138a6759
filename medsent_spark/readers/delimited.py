"""CSV and TSV, parsed strictly, so that a torn quote costs its own record and not its neighbours."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice

from medsent_spark.readers import limits
from medsent_spark.readers.lines import BAD_BYTE, TOO_LONG
from medsent_spark.readers.records import UNFINISHED, Record, Reject, Resume
from medsent_spark.readers.table import Table

_DELIMITERS = ",\t;|"
_NO_DELIMITER = "\x1f"
_HIVE_DELIMITER, _HIVE_NULL = "\x01", "\\N"
_EXCEL_HINT = re.compile(r'(?i)"?sep=(.)"?\s*')

csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))


def read_delimited(lines: Iterator[str], table: Table, resume: Resume | None) -> Iterator[Record | Reject]:
    head = list(islice(lines, limits.TITLE_ROWS + 30))
    if head and _EXCEL_HINT.fullmatch(head[0]):
        head[0] = "\n"
    first = resume.line if resume else 1
    if head and _HIVE_DELIMITER in head[0]:
        return table.records(_hive_rows(islice(chain(head, lines), first - 1, None), first), resume and resume.header)
    dialect = _dialect(head, table)
    rows = _rows(_Lines(islice(chain(head, lines), first - 1, None), first), dialect, table)
    return table.records(rows, resume and resume.header)


def _hive_rows(lines: Iterator[str], first: int) -> Iterator[Record | Reject]:
    """Hive's text format has no quoting, so a line is a row."""
    for number, line in enumerate(lines, first):
        if line == TOO_LONG or BAD_BYTE in line:
            yield Reject.of(number, "too_large" if line == TOO_LONG else "bad_bytes", line)
        else:
            cells = [None if cell == _HIVE_NULL else cell for cell in line.rstrip("\r\n").split(_HIVE_DELIMITER)]
            yield Record(number, (), cells, not line.endswith(("\n", "\r")))


def _dialect(head: list[str], table: Table) -> dict[str, object]:
    """The separator under which a header appears, or else the one that splits the lines most evenly."""

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [_split(line, {"delimiter": delimiter, "skipinitialspace": True}) for line in head]
        widths = [len(row) for row in rows if len(row) > 1]
        return max(map(table.header_strength, rows), default=0), max(map(widths.count, widths), default=0)

    delimiter = max(_DELIMITERS, key=fit)
    rows = [_split(line, {"delimiter": delimiter}) for line in head]
    header = max(rows, key=table.header_strength, default=[])
    if table.is_one_column(header, fit(delimiter)[1], len(head)):
        delimiter = _NO_DELIMITER  # every comma is then part of the text
    return {"delimiter": delimiter, "skipinitialspace": True}


def _split(line: str, dialect: dict) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], **dialect), [])


class _Lines:
    """Feeds the CSV parser, and remembers the lines of the current record so that they can be read again."""

    def __init__(self, lines: Iterator[str], first: int) -> None:
        self._lines, self._again = lines, deque[str]()
        self.first = first  # the number of the current record's first line
        self.taken: list[str] = []
        self.size = 0
        self.ended = False

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._lines, None)
        if line is None:
            self.ended = True
            raise StopIteration
        self.taken.append(line)
        self.size += len(line)
        if self.size > limits.RECORD_CHARACTERS or line == TOO_LONG:
            raise OverflowError
        return line

    def advance(self, keep: int | None = None) -> None:
        """End the record after `keep` of its lines, by default all. The others start the next one."""
        if keep is not None:
            self._again.extendleft(reversed(self.taken[keep:]))
        self.first += len(self.taken) if keep is None else keep
        self.taken, self.size, self.ended = [], 0, False

    def skip_to_closing_quote(self, holds_a_record: Callable[[list[str]], bool]) -> None:
        """Or to the next record, if the quote is never closed."""
        self.advance()
        while (line := self._again.popleft() if self._again else next(self._lines, None)) is not None:
            if holds_a_record([line]):
                self._again.appendleft(line)
                return
            self.first += 1
            if line.count('"') % 2:
                return


def _rows(lines: _Lines, dialect: dict, table: Table) -> Iterator[Record | Reject]:
    """Rows with no header yet."""

    def swallowed(among: list[str]) -> bool:
        return any(line != TOO_LONG and table.is_whole_record(_split(line, dialect)) for line in among)

    reader = csv.reader(lines, strict=True, **dialect)
    while True:
        number = lines.first
        try:
            cells = next(reader)
        except StopIteration:
            return
        except OverflowError:
            torn = swallowed(lines.taken[1:])
            yield Reject.of(number, "torn_quote" if torn else "too_large", lines.taken[0])
            if torn or len(lines.taken) == 1:
                lines.advance(keep=1)
            else:
                lines.skip_to_closing_quote(swallowed)
            continue
        except csv.Error:
            # An open quote at the very end is a record still being written, unless whole records follow it.
            unfinished = (
                lines.ended
                and not swallowed(lines.taken[1:])
                and (table.can_tell_records or _may_be_one_text(lines.taken, dialect))
            )
            yield Reject.of(number, UNFINISHED if unfinished else "torn_quote", lines.taken[0])
            lines.advance(keep=None if unfinished else 1)
            continue
        taken = lines.taken
        if len(taken) > 1 and (table.is_misshapen(cells) or swallowed(taken[1:])) and taken[-1].endswith(("\n", "\r")):
            yield Reject.of(number, "torn_quote", taken[0])
            lines.advance(keep=1)
            continue
        may_grow = not taken[-1].endswith(("\n", "\r"))
        if BAD_BYTE in taken[0] or any(BAD_BYTE in line for line in taken[1:]):
            yield Reject.of(number, UNFINISHED if may_grow and taken[-1].endswith(BAD_BYTE) else "bad_bytes", taken)
        else:
            yield Record(number, (), cells, may_grow)
        lines.advance()


def _may_be_one_text(taken: list[str], dialect: dict) -> bool:
    """With no id or date to tell a record by, lines as wide as the first are taken for records."""
    widths = [len(_split(line.replace('"', ""), dialect)) for line in taken]
    return len(taken) == 1 or (len(taken) <= 100 and widths.count(widths[0]) <= len(widths) / 2)
