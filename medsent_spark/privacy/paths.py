"""Paths as tables and logs show them. Crawlers of timelines write <nickname>/<user id>.csv."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from medsent_spark.privacy.hashes import keyed_hash
from medsent_spark.readers.layouts import fields_named
from medsent_spark.text.redact import redact

# Digits that are no date, month or hour, as a user id.
_USERS_FILE = re.compile(r"(?!(?:19|20)\d\d[01]\d(?:[0-3]\d(?:[0-2]\d)?)?(?!\d))([1-9]\d{5,9})((?:_[a-z]+)?\.[a-z.]+)")
_SUFFIX = re.compile(r"(?:\.[a-z]{2,7})*$")
_DERIVED = re.compile(r"(?:author|masked)-[0-9a-f]{12}")


class PathAuthor(NamedTuple):
    """Who a path says wrote what is in the file."""

    user_id: str = ""
    nickname: str = ""


class PrivatePaths:
    """Built from all the paths of a listing, since an author's folder also holds their pictures."""

    def __init__(self, key: bytes, paths: Iterable[str]) -> None:
        self._key = key
        self._users: dict[str, set[str]] = defaultdict(set)  # by folder
        for path in paths:
            folder, _, name = path.rpartition("/")
            if user := _USERS_FILE.fullmatch(name):
                self._users[folder].add(user[1])

    def author(self, path: str) -> PathAuthor:
        folder, _, name = path.rpartition("/")
        if not (user := _USERS_FILE.fullmatch(name)) or user[2].startswith("_"):  # <id>_comments.csv is other people's
            return PathAuthor()
        return PathAuthor(user[1], folder.rpartition("/")[2] if len(self._users[folder]) == 1 else "")

    def shown(self, path: str) -> str:
        """The path, with a keyed hash in place of each part that names a person."""
        *folders, name = parts = path.split("/")
        shown = list(map(self._masked, parts))
        user = _USERS_FILE.fullmatch(name)
        if user:
            shown[-1] = self._token("author", user[1]) + user[2]
        # A user's own files, and the folders of their media. Other dumps may lie beside a file named by a number.
        for depth, folder in enumerate(folders):
            is_users = "/".join(folders[: depth + 1]) in self._users and folder
            if is_users and (folders[depth + 1 :][:1] in (["img"], ["video"], ["live_photo"]) or user):
                shown[depth] = self._token("author", folder)
        return "/".join(shown)

    def _masked(self, part: str) -> str:
        column, is_partition, found = part.partition("=")
        if is_partition and {"author", "nickname"} & set(fields_named(column)):
            return f"{column}={self._token('author', found)}"
        suffix = _SUFFIX.search(part[-24:])[0]  # type: ignore[index]
        is_harmless = redact(part) == part or _DERIVED.match(part)
        return part if is_harmless else self._token("masked", part) + suffix

    def _token(self, kind: str, part: str) -> str:
        return part if _DERIVED.fullmatch(part) else f"{kind}-{keyed_hash(self._key, 'path', part)[:12]}"
