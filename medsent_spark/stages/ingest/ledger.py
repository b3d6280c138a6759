"""One collection's rows of the `files` table."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import FILES
from medsent_spark.stages.ingest.file_state import COPY, HELD, READ, UNREADABLE, FileState, ReadResult
from medsent_spark.stages.ingest.originals import Originals


class Ledger:
    def __init__(self, lake: Lake, collection: str) -> None:
        self._lake, self._collection = lake, collection
        rows = [row for row in lake.records(FILES) if row["collection"] == collection]
        statuses = {row["path"]: row["status"] for row in rows}
        self.waiting = {path for path, status in statuses.items() if status in (HELD, UNREADABLE)}
        # A held reading does not count, so that a retry does exactly what it did.
        settled = sorted((row for row in rows if row["status"] != HELD), key=lambda row: row["batch"])
        latest = {row["path"]: row for row in settled}
        # Every version that was ever read, oldest first, as a copy of any of them may turn up.
        versions = {row["digest"]: row for row in settled if row["status"] in (READ, COPY) and row["digest"]}
        self._versions = sorted(versions.values(), key=lambda row: row["batch"])
        # The readings of a run that was killed after it began to write their posts. They are all to be done again.
        self._journal = lake.path("_journal", f"{collection}.json")
        journal = lake.filesystem.cat_file(self._journal) if lake.filesystem.exists(self._journal) else "[]"
        self.interrupted = {state["path"]: FileState(**state | {"revision": 0}) for state in json.loads(journal)}
        # A file that has only grown resumes from its last finished reading.
        self._begun = {
            path: state
            for path, state in self.interrupted.items()
            if path not in latest or state.former_options is not None
        }
        self.states = {path: _state(row) for path, row in latest.items()} | self._begun

    def announce(self, results: Sequence[ReadResult]) -> None:
        """Note these readings before their posts are written. The files may have changed by the time of a retry."""
        states = self.interrupted | {each.state.path: each.state for each in results if each.kept or each.withdrawn}
        content, files = json.dumps([asdict(state) for state in states.values()]).encode(), self._lake.filesystem
        files.makedirs(self._lake.path("_journal"), exist_ok=True)
        files.pipe_file(f"{self._journal}.draft", content)
        files.mv(f"{self._journal}.draft", self._journal)

    def finish(self) -> None:
        self._lake.filesystem.rm_file(self._journal)

    @property
    def accounted(self) -> int:
        """The last batch whose posts have been credited to their files."""
        return self._lake.state(FILES).get("accounted", 0)

    @property
    def originals(self) -> Originals:
        states = [*self.interrupted.values(), *map(_state, self._versions), *self._begun.values()]
        return Originals(state for state in states if state.digest and not state.window)

    def record(
        self, results: Sequence[ReadResult], batch: int, counts: Mapping[str, tuple[int, int]]
    ) -> list[dict[str, Any]]:
        """`counts` is each file's new and updated posts."""
        rows = [self._row(result, batch, counts) for result in results]
        self._lake.put(FILES, rows, {"batch": batch, "accounted": batch}, append=True)
        return rows

    def _row(self, result: ReadResult, batch: int, counts: Mapping[str, tuple[int, int]]) -> dict[str, Any]:
        state = result.state
        kept = 0 if state.status == HELD else result.kept
        new, updated = counts.get(state.path, (0, 0)) if kept else (0, 0)
        return asdict(state) | {
            "collection": self._collection,
            "batch": batch,
            "options": json.dumps(state.options, ensure_ascii=False, sort_keys=True),
            "first_line": result.first_line,
            "read": kept + result.rejected,
            "new": new,
            "updated": updated,
            "duplicate": kept - new - updated,
            "rejected": result.rejected,
            "undated": result.undated if kept else 0,
            "note": result.note.partition("\n")[0],  # its later lines quote the file, and are for the terminal only
        }


def _state(row: Mapping[str, Any]) -> FileState:
    stored = {each.name: row[each.name] for each in fields(FileState) if row.get(each.name) is not None}
    return FileState(**stored | {"options": json.loads(row["options"] or "{}")})
