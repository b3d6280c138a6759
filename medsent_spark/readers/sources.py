"""Finds the files that a user's paths, globs and URIs stand for, and opens them."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from glob import has_magic
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

from medsent_spark.errors import MedsentError
from medsent_spark.readers import limits
from medsent_spark.readers.database import Query
from medsent_spark.readers.records import Unreadable

DELTA, DATABASE, BY_CONTENT = "delta", "database", "by_content"
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "delimited"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".orc": "orc",
}
_DATABASE_PREFIX = "db:"
_DATABASE_URL = re.compile(r"(?i)(?:jdbc:)?(?:mysql|mariadb|postgres(?:ql)?|sqlite)(?:\+\w+)?://")
_HIVE_PART = re.compile(r"(?:\d{6}_\d+|part-[\w-]+|\d{8}_\d{6}_\d+_[\w-]+)(?:_copy_\d+|\.c\d+)?")
_PARTITION = re.compile(r"/(\w+)=([^/]*)(?=/)")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_BEING_WRITTEN = re.compile(r"/(?:_temporary|\.hive-staging[^/]*|\.spark-staging[^/]*)/")
_MODIFIED_KEYS = ("mtime", "ETag", "LastModified", "updated", "last_modified", "Last-Modified", "created")


@dataclass(frozen=True)
class Source:
    uri: str  # to open it with; may hold credentials
    size: int
    modified: str  # changes when its content or permissions do
    named: bool = True  # the user named this very file, and not just its folder
    is_delta: bool = False
    query: Query | None = None  # of a database

    @cached_property
    def path(self) -> str:
        """Its name, as text and with no secret in it."""
        return "/".join(map(_as_text, without_secrets(self.uri).split("/")))

    @property
    def partitions(self) -> dict[str, str]:
        """The columns that Hive keeps in the names of folders, as in dt=2024-03-01."""
        return {name: unquote(found) for name, found in _PARTITION.findall(self.path) if found != _NO_PARTITION}

    @property
    def is_gzip(self) -> bool:
        return self.path.lower().endswith(".gz")

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path.lower().removesuffix(".gz")).suffix

    @property
    def format(self) -> str | None:
        """None for what is not a dump: pictures, logs, hidden files, a spreadsheet's lock."""
        if self.is_delta or self.query:
            return DELTA if self.is_delta else DATABASE
        name = PurePosixPath(self.path).name.removesuffix(".gz")
        if not self.named and (name.startswith((".", "~$")) or _BEING_WRITTEN.search(self.path)):
            return None
        is_table_part = _HIVE_PART.fullmatch(name) or (self.partitions and not self.suffix and name[:1] != "_")
        return _FORMATS.get(self.suffix, BY_CONTENT if self.named or is_table_part else None)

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


def find_sources(inputs: Iterable[str], databases: Mapping[str, Query] | None = None) -> list[Source]:
    """Every file, once, in order of path. A Delta table is one source, and so is db:NAME, one of `databases`."""
    found = {
        source.path: source
        for name in inputs
        for source in ([_database(name, databases or {})] if name.startswith(_DATABASE_PREFIX) else _sources_at(name))
    }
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


def _as_text(name: str) -> str:
    """An archive made on Chinese Windows unpacks to names in GBK, which Python hands over as lone surrogates."""
    return os.fsencode(name).decode("gb18030", "backslashreplace") if re.search("[\udc80-\udcff]", name) else name


def _database(name: str, databases: Mapping[str, Query]) -> Source:
    if (query := databases.get(name.removeprefix(_DATABASE_PREFIX).lower())) is None:
        raise MedsentError(
            f"{without_secrets(name)} names no database that this command can read. "
            "It needs a table or query under [ingest.databases.NAME] in the settings, "
            "and its URL in MEDSENT_INGEST__DATABASES__NAME__URL."
        )
    return Source(_DATABASE_PREFIX + query.name, 0, "", query=query)


def _listing(filesystem: Any, root: str, above: frozenset[Path] = frozenset()) -> dict[str, dict[str, Any]]:
    """The files under a folder. fsspec lists a link to a folder as a file, so such links are followed here."""
    listed = filesystem.find(root, detail=True)
    if isinstance(filesystem, LocalFileSystem):
        above |= {Path(root).resolve()}
        for link in [path for path, info in listed.items() if info.get("islink") and Path(path).is_dir()]:
            del listed[link]
            if not any(folder.is_relative_to(Path(link).resolve()) for folder in above):  # or it would loop
                listed |= _listing(filesystem, link, above)
    return listed


def _sources_at(name: str) -> Iterator[Source]:
    if _DATABASE_URL.match(name):
        raise MedsentError(
            "A database's URL holds its password, so it is not taken on a command line. "
            "Describe it under [ingest.databases.NAME] in the settings, and give db:NAME."
        )
    try:
        filesystem, root = fsspec.url_to_fs(name)
        if filesystem.isfile(root):
            yield _source(filesystem, root, filesystem.info(root), name)
            return
        roots = [root] if filesystem.exists(root) else filesystem.glob(root) if has_magic(root) else []
        listed = {path: info for root in roots for path, info in _listing(filesystem, root).items()}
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
