"""A table or a query of MySQL, PostgreSQL or SQLite, read from where its rising column last stood."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, Self

from medsent_spark.readers.records import Record, Resume, Unreadable

_DRIVERS = {
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
}
_EXTRAS = {"pymysql": "mysql", "psycopg": "postgres"}
_ROWS_AT_ONCE = 4096
_MOST_REMEMBERED = 50_000  # rows at the watermark. Any more are read again, and prove to be duplicates
_TYPES: dict[str, Any] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


@dataclass(frozen=True)
class Query:
    name: str
    url: str = field(repr=False)
    table: str | None = None
    select: str | None = None  # in place of a table
    rising: str | None = None  # None: every reading takes all rows

    @property
    def digest(self) -> str:
        """Changes when the same watermark would stand for other rows."""
        return hashlib.sha256(repr((self.table, self.select, self.rising)).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Watermark:
    """The highest value read, and the rows that the next reading will be given again."""

    query: str
    type: str = ""
    value: str = ""
    seen: Sequence[str] = ()

    @classmethod
    def of(cls, query: Query, resume: Resume | None) -> Self:
        stored = cls(**json.loads(resume.watermark)) if resume and resume.watermark else None
        return stored if stored and stored.query == query.digest else cls(query.digest)

    @property
    def typed(self) -> Any:
        return _TYPES[self.type](self.value) if self.type else None


class DatabaseRows:
    """Iterate for the new rows. `next_line` and `watermark` are then where the next reading starts."""

    def __init__(self, query: Query, resume: Resume | None) -> None:
        self._query, self._before = query, Watermark.of(query, resume)
        self.next_line, self.watermark = resume.line if resume else 1, ""

    def __iter__(self) -> Iterator[Record]:
        import sqlalchemy as sql

        try:
            with self._engine().connect() as connection:
                result = connection.execution_options(yield_per=_ROWS_AT_ONCE).execute(self._statement())
                yield from self._new_records(tuple(result.keys()), result)
        except sql.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", None) or type(error).__name__).partition("\n")[0][:300]
            raise Unreadable("cannot_open", f"The database cannot be read: {cause}") from None

    def _new_records(self, header: tuple[str, ...], rows: Any) -> Iterator[Record]:
        """Rows may be added at the watermark after it is taken, so it is read again and those seen are dropped."""
        place, seen = self._rising_place(header), set(self._before.seen)
        highest = start = self._before.typed
        at_highest: list[Any] = []
        unordered: list[Any] = []
        for row in rows:
            value = None if place is None else row[place]
            # One slip of 2062 for 2026 must not close the table for good.
            if is_unordered := value is None or _is_impossible(value):
                remembered = unordered
            else:
                if highest is None or value > highest:
                    highest, at_highest = value, []
                remembered = at_highest if value == highest else []
            if place is not None and len(remembered) < _MOST_REMEMBERED:
                remembered.append(row)
            if seen and (is_unordered or value == start) and _digest(row) in seen:
                continue
            yield Record(self.next_line, header, tuple(row))
            self.next_line += 1
        kind = "" if highest is None else type(highest).__name__
        if kind and kind not in _TYPES:
            raise Unreadable("unknown_layout", f"The rising column must hold numbers or times, and holds {kind}.")
        digests = sorted(map(_digest, (*at_highest, *unordered)))
        self.watermark = json.dumps(asdict(Watermark(self._query.digest, kind, str(highest), digests)))

    def _rising_place(self, header: tuple[str, ...]) -> int | None:
        names, rising = [name.lower() for name in header], self._query.rising
        if rising and rising.lower() not in names:
            raise Unreadable("unknown_layout", f"The rising column {rising!r} is not among {', '.join(header)}.")
        return names.index(rising.lower()) if rising else None

    def _statement(self) -> Any:
        import sqlalchemy as sql

        query, start = self._query, self._before.typed
        if query.table:
            schema, _, name = query.table.rpartition(".")
            rows: Any = sql.table(name, schema=schema or None)
        else:
            select = str(query.select).strip().rstrip(";").replace(":", "\\:")  # or :30 would be a parameter
            rows = sql.text(select).columns().subquery("source")
        statement = sql.select(sql.text("*")).select_from(rows)
        if query.rising and start is not None:
            rising: Any = sql.column(query.rising)
            statement = statement.where((rising >= start) | rising.is_(None))
        return statement

    def _engine(self) -> Any:
        import sqlalchemy as sql

        try:
            url = sql.make_url(self._query.url)
            url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
            if url.get_backend_name() == "sqlite":  # which would otherwise create a file that is not there
                url = url.set(database=f"file:{url.database}", query={"mode": "ro", "uri": "true"})
            return sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True)
        except ImportError as error:
            remedy = f"'medsent-spark[{_EXTRAS[error.name]}]'" if error.name in _EXTRAS else error.name
            raise Unreadable("cannot_open", f"The database needs {error.name}: pip install {remedy}") from None
        except (sql.exc.ArgumentError, ValueError):
            raise Unreadable(
                "cannot_open", "The database's URL is not valid. Write it as mysql://user:password@host/database."
            ) from None


def _is_impossible(value: Any) -> bool:
    """Whether a time is in the future or is MySQL's zero. SQLite keeps times as text."""
    if isinstance(value, date) or (isinstance(value, str) and value[4:5] == "-" and value[:4].isdigit()):
        return not "0001" < str(value)[:10] <= str(date.today() + timedelta(1))
    return False


def _digest(row: Sequence[Any]) -> str:
    return hashlib.blake2b(repr(tuple(row)).encode("utf-8", "replace"), digest_size=8).hexdigest()
