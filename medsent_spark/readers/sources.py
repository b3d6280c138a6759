"""Finds the files that a user's paths, globs and URIs stand for, and opens them."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from glob import has_magic
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

from medsent_spark.errors import MedsentError
from medsent_spark.readers import limits
from medsent_spark.readers.records import Unreadable

DELTA = "delta"
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "delimited"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_MODIFIED_KEYS = ("mtime", "ETag", "LastModified", "updated", "last_modified", "Last-Modified", "created")


@dataclass(frozen=True)
class Source:
    uri: str  # to open it with; may hold credentials
    size: int
    modified: str  # changes when its content or permissions do
    named: bool = True  # the user named this very file, and not just its folder
    is_delta: bool = False

    @property
    def path(self) -> str:
        """Its name in tables and messages."""
        return without_secrets(self.uri)

    @property
    def is_gzip(self) -> bool:
        return self.path.lower().endswith(".gz")

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path.lower().removesuffix(".gz")).suffix

    @property
    def format(self) -> str | None:
        """None for what is not a dump: pictures, logs, hidden files, a spreadsheet's lock."""
        if self.is_delta:
            return DELTA
        if self.named:
            return _FORMATS.get(self.suffix, "delimited")
        return None if PurePosixPath(self.path).name.startswith((".", "~$")) else _FORMATS.get(self.suffix)

    @contextmanager
    def open_stored(self) -> Iterator[IO[bytes]]:
        """The bytes as they are stored."""
        try:
            filesystem, path = fsspec.url_to_fs(self.uri)
            with filesystem.open(path, "rb") as file:
                yield file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise Unreadable("damaged_file", f"The gzip data is damaged or cut short ({error}).") from error
        except OSError as error:
            raise Unreadable(
                "cannot_open", f"It cannot be opened: {error.strerror or type(error).__name__}."
            ) from error

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The content, unpacked, and only as much of it as there was when the file was listed."""
        with self.open_stored() as stored:
            content: Any = _Capped(stored, self.size, refuse=False)
            if self.is_gzip:
                most = max(limits.EXPANSION_ALLOWANCE, limits.EXPANSION_RATIO * self.size)
                content = _Capped(gzip.GzipFile(fileobj=content), most, refuse=True)
            yield io.BufferedReader(content, 1 << 20)


class _Capped(io.RawIOBase):
    def __init__(self, stream: Any, most: int, refuse: bool) -> None:
        self._stream, self._left, self._refuse = stream, most, refuse

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer) if self._refuse else min(len(buffer), self._left))
        self._left -= len(data)
        if self._left < 0:
            raise Unreadable(
                "too_large", f"It unpacks to over {limits.EXPANSION_RATIO} times its size. Unpack it if it is real."
            )
        buffer[: len(data)] = data
        return len(data)


def find_sources(inputs: Iterable[str]) -> list[Source]:
    """Every file, once, in order of path. A Delta table is one source."""
    found = {source.path: source for name in inputs for source in _sources_at(name)}
    return [found[path] for path in sorted(found)]


def in_chunks(sources: Iterable[Source], size: float) -> Iterator[list[Source]]:
    """Runs of whole files, each just reaching `size` bytes."""
    chunk, filled = [], 0
    for source in sources:
        chunk.append(source)
        if (filled := filled + source.size) >= size:
            yield chunk
            chunk, filled = [], 0
    if chunk:
        yield chunk


def without_secrets(uri: str) -> str:
    uri = re.sub(r"(?<=://)[^/@:]*:[^/]*@", "", uri)
    # Only on the web is `?` a query, which may hold a signature. In an object's key it is a character.
    return uri.partition("?")[0] if uri.startswith(("http://", "https://")) else uri


def _sources_at(name: str) -> Iterator[Source]:
    try:
        filesystem, root = fsspec.url_to_fs(name)
        if filesystem.isfile(root):
            yield _source(filesystem, root, filesystem.info(root), name)
            return
        roots = [root] if filesystem.exists(root) else filesystem.glob(root) if has_magic(root) else []
        listed = {path: info for root in roots for path, info in filesystem.find(root, detail=True).items()}
    except (ImportError, ValueError, OSError) as error:
        raise MedsentError(f"{without_secrets(name)} cannot be listed: {str(error).replace(name, '…')}") from error
    if not roots:
        raise MedsentError(f"{without_secrets(name)} does not exist.")
    tables = {
        path.partition("/_delta_log/")[0]: info for path, info in sorted(listed.items()) if "/_delta_log/0" in path
    }
    for path, newest_commit in tables.items():
        yield Source(_uri(filesystem, path, name), 0, PurePosixPath(newest_commit["name"]).name[:20], is_delta=True)
    inside_tables = tuple(f"{path}/" for path in tables)
    for path, info in listed.items():
        if not path.startswith(inside_tables):
            yield _source(filesystem, path, info, name, named=False)


def _source(filesystem: Any, path: str, info: dict[str, Any], given: str, named: bool = True) -> Source:
    modified = " ".join(str(info[key]) for key in _MODIFIED_KEYS if key in info)
    return Source(_uri(filesystem, path, given), info["size"] or 0, modified, named)


def _uri(filesystem: Any, path: str, given: str) -> str:
    if isinstance(filesystem, LocalFileSystem) or "://" in path:
        return path
    # Some filesystems keep the host in their paths (a bucket), and some do not (a name node).
    scheme, host = urlsplit(given)[:2]
    return f"{scheme}://{host}{path}" if path.startswith("/") else f"{scheme}://{path}"
