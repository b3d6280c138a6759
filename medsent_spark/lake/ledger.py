"""One collection's rows of the `files` table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import FILES
from medsent_spark.readers.ledger import HELD, READ, Entry

_COUNTS_OF_ONE_READING = ("rejected", "undated")
_CARRIED = [
    each.name for each in fields(Entry) if each.name in FILES.schema.names and each.name not in _COUNTS_OF_ONE_READING
]


class Ledger:
    def __init__(self, lake: Lake, collection: str) -> None:
        self._lake, self._collection = lake, collection
        files = lake.frame(FILES)
        # A held reading does not count, so that a retry does exactly what it did.
        files = files[(files.collection == collection) & (files.status != HELD)]
        latest = files.drop_duplicates("path", keep="last")[_CARRIED].to_dict("records")
        self.entries = {row["path"]: Entry(**{**row, "header": list(row["header"])}) for row in latest}
        # A crawler may write each night over the last. Only what is at a path now can be withdrawn.
        self.content_since: dict[str, int] = files[files.is_new_content].groupby("path").batch.max().to_dict()

    @property
    def accounted(self) -> int:
        """The last batch whose posts have been credited to their files."""
        return self._lake.state(FILES).get("accounted", 0)

    @property
    def fully_read(self) -> dict[str, str]:
        """By digest, the files of which a copy could give nothing more."""
        return {
            entry.digest: entry.path
            for entry in self.entries.values()
            if entry.status == READ
            and entry.digest
            and not (entry.has_rejects or entry.needs_crawl_date or entry.window)
        }

    def record(
        self, entries: Sequence[Entry], batch: int, counts: Mapping[str, tuple[int, int]]
    ) -> list[dict[str, Any]]:
        """`counts` is each file's new and updated posts."""
        rows = [
            self._row(entry, batch, *(counts.get(entry.path, (0, 0)) if entry.kept else (0, 0))) for entry in entries
        ]
        self._lake.put(FILES, rows, {"batch": batch, "accounted": batch}, append=True)
        return rows

    def hold(self, entries: Sequence[Entry], batch: int) -> None:
        rows = [
            self._row(entry, batch, 0, 0) | {"status": HELD, "read": entry.rejected, "duplicate": 0}
            for entry in entries
        ]
        self._lake.put(FILES, rows, {"batch": batch, "accounted": self.accounted}, append=True)

    def _row(self, entry: Entry, batch: int, new: int, updated: int) -> dict[str, Any]:
        account = {
            "read": entry.kept + entry.rejected,
            "new": new,
            "updated": updated,
            "duplicate": entry.kept - new - updated,
        }
        note = entry.note.partition("\n")[0]  # its later lines quote the file, and are for the terminal only
        return asdict(entry) | account | {"collection": self._collection, "batch": batch, "note": note}
