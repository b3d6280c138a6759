"""Finds the records in a JSON value, however deep it keeps them. No object is passed over."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from medsent_spark.readers.binding import PARENT, PARENT_DATE
from medsent_spark.readers.contents import is_prose
from medsent_spark.readers.layouts import column_key, fields_named, is_comment_list, suggests
from medsent_spark.readers.options import ReadOptions

Fields = dict[str, Any]

_INHERITED = frozenset(("hospital", "department", "doctor", "keyword"))
_OF_A_POST = frozenset(("created_at", "author", "nickname", "id", "comment_id", "stars"))
_ENVELOPE_KEYS = frozenset(("message", "msg", "body"))  # an API's answer says "success" beside its list
_HOSPITAL = re.compile(r"\w{1,30}(?:[医醫]院|卫生院|保健院|诊所|診所)")
_MONGO_TYPES = frozenset(("$oid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"))


class Documents:
    """A *holder* is an object that only keeps records, as a page of results does. Any other object is a record."""

    def __init__(self, options: ReadOptions) -> None:
        mapped = options.columns.get("text") or options.chosen_before.get("text")
        self._mapped_text = column_key(mapped) if isinstance(mapped, str) else None

    def records(self, value: Any, shared: Fields) -> Iterator[Fields | None]:
        """Each record's fields, with those that its holders share; None for a value that is no object."""
        if isinstance(value, list):
            for element in value:
                yield from self.records(element, shared)
        elif not isinstance(value, dict):
            yield None
        elif not (nested := {key: cell for key, cell in value.items() if cell and isinstance(cell, list | dict)}):
            if not self._is_empty_page(value):
                yield shared | value if shared else value
        elif rows := _transposed(value):
            yield from self.records(rows, shared)
        elif self._has_text(own := flattened(value)):
            yield from self._post(own, nested, shared)
        elif held := {key for key, cell in nested.items() if self._holds_posts({key: cell})}:
            if _is_dated_prose({key: cell for key, cell in value.items() if key not in nested}):
                yield shared | {key: cell for key, cell in own.items() if key.partition(".")[0] not in held}
            for key, cell in nested.items():
                if is_comment_list(key) and _is_list_of(cell, str):
                    yield from self._comments(cell, _inherited(shared | own) | _thread_of(own))
                elif key in held or _is_list_of(cell, dict):
                    yield from self.records(cell, self.shared_under(key, value, shared))
        else:
            yield shared | own

    def shared_under(self, key: str, holder: Fields, shared: Fields) -> Fields:
        """What the records under a key have in common: their holder's `user`, hospital, department and doctor."""
        inherited = _inherited(holder) | ({"hospital": key} if _HOSPITAL.fullmatch(key) else {})
        if is_comment_list(key) and self.is_post(holder):
            return _inherited(shared) | inherited | _thread_of(holder)
        has_user = isinstance(holder.get("user"), dict) and not is_comment_list(key)
        return shared | (flattened({"user": holder["user"]}) if has_user else {}) | inherited

    def is_post(self, value: Fields, has_lists: bool = False) -> bool:
        """`has_lists` of posts, as a hospital has. Its prose then only describes it, unless it has a text's name."""
        fields = flattened(value)
        has_name = any("text" in fields_named(key) and key not in _ENVELOPE_KEYS for key in fields)
        return self._has_text(fields) and (has_name or not has_lists)

    def holds_records(self, key: str, value: Any, holder: Fields) -> bool:
        """Whether a value holds records of its own, given the keys before it. A quoted post is not one."""
        return self.may_hold_records(key, holder) and self._holds_posts(value)

    def may_hold_records(self, key: str, holder: Fields) -> bool:
        """Whether a value that cannot be decoded is worth stepping into, given the keys before it."""
        return not suggests(key, "user") and (is_comment_list(key) or not self.is_post(holder, has_lists=True))

    def _post(self, own: Fields, nested: Fields, shared: Fields) -> Iterator[Fields | None]:
        comments = {key: cell for key, cell in nested.items() if self._is_comments(key, cell)}
        # A list of pictures or tags is part of the post. One of reviews, of prose or of dated objects is not.
        others = {
            key: cell
            for key, cell in nested.items()
            if key not in comments
            and _is_list_of(cell, dict)
            and any(self._is_another_post(key, each) for each in cell)
        }
        if comments or others:
            own = {key: cell for key, cell in own.items() if key.partition(".")[0] not in comments | others}
        if self.is_post(own, has_lists=bool(others)):
            yield shared | own
        inherited = _inherited(shared | own)
        for cell in comments.values():
            yield from self._comments(cell, inherited | _thread_of(own))
        for key, cell in others.items():
            yield from self.records(cell, self.shared_under(key, inherited, {}))

    def _comments(self, comments: Any, shared: Fields) -> Iterator[Fields | None]:
        repeats = Counter[str]()
        for comment in comments if isinstance(comments, list) else [comments]:
            if isinstance(comment, str):  # with no author or id, each 同意 is still another person's
                yield shared | {"text": comment, PARENT: f"{shared[PARENT]} {repeats[comment]}"}
                repeats[comment] += 1
            else:
                yield from self.records(comment, shared)

    def _is_comments(self, key: str, cell: Any) -> bool:
        return is_comment_list(key) and (isinstance(cell, list) or self._holds_posts(cell))

    def _has_text(self, fields: Fields) -> bool:
        """Whether a key that is known to hold the text does."""
        for key, cell in fields.items():
            is_text = isinstance(cell, str) or (_is_list_of(cell, str) and not is_comment_list(key))
            if is_text and ("text" in fields_named(key) or column_key(key) == self._mapped_text):
                return key not in _ENVELOPE_KEYS or self._has_text_beside_envelope(fields) or _is_signed(fields)
            outer, is_nested, _ = key.partition(".")
            is_likely = is_text and (
                "text" in fields_named(outer) if is_nested else suggests(key, "text") and is_prose(cell)
            )
            if is_likely and _is_signed(fields):
                return True
        return False

    def _has_text_beside_envelope(self, fields: Fields) -> bool:
        return self._has_text({key: cell for key, cell in fields.items() if key not in _ENVELOPE_KEYS})

    def _is_another_post(self, key: str, value: Any) -> bool:
        if not isinstance(value, dict) or not self._has_text(fields := flattened(value)):
            return False
        return _is_signed(fields) or _has_prose(fields) or suggests(key, "text")

    def _holds_posts(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(self._holds_posts(each) or _has_prose(each) for each in value)
        if not isinstance(value, dict):
            return False
        has_text = self._has_text(value) or any(isinstance(value.get(key), str) for key in _ENVELOPE_KEYS)
        has_comments = any(is_comment_list(key) and _is_list_of(cell, str) for key, cell in value.items())
        inside = (cell for key, cell in value.items() if isinstance(cell, list) or not suggests(key, "user"))
        return has_text or has_comments or any(map(self._holds_posts, inside))

    def _is_empty_page(self, value: Fields) -> bool:
        return [] in value.values() and not _is_signed(value) and not _has_prose(value) and not self._has_text(value)


def flattened(value: Fields) -> Fields:
    """An object's fields, with those of the objects in it named by a dot."""
    flat = {}
    for key, cell in value.items():
        if isinstance(cell, dict):
            flat.update({f"{key}.{inner}": item for inner, item in cell.items()})
        else:
            flat[key] = cell
    return flat


def without_mongo_types(value: Any) -> Any:
    """mongoexport writes a date as {"$date": …}, and wraps ids and long numbers likewise."""
    if isinstance(value, list):
        return list(map(without_mongo_types, value))
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and value.keys() <= _MONGO_TYPES:
        return without_mongo_types(*value.values())
    return {key: without_mongo_types(cell) for key, cell in value.items()}


def _transposed(table: Fields) -> list[Fields]:
    """The rows of a table that is written column by column, or as `columns` and `data`, as pandas writes it."""
    if _is_list_of(table.get("columns"), str) and _is_list_of(table.get("data"), list):
        return [
            dict(zip(map(str, table["columns"]), row, strict=False)) if isinstance(row, list) else row
            for row in table["data"]
        ]
    if not all(isinstance(cells, list | dict) for cells in table.values()):
        return []
    columns = {name: dict(enumerate(cells)) if isinstance(cells, list) else cells for name, cells in table.items()}
    rows = next(iter(columns.values())).keys()
    texts = [cells for name, cells in columns.items() if "text" in fields_named(name) and not is_comment_list(name)]
    if (
        len(rows) < 2
        or not texts
        or not all(str(row).isdigit() for row in rows)
        or any(cells.keys() != rows for cells in columns.values())
    ):
        return []
    if any(isinstance(cell, dict) for cell in texts[0].values()):
        return []
    return [{name: cells[row] for name, cells in columns.items()} for row in rows]


def _thread_of(post: Fields) -> Fields:
    """What a comment keeps of its post: a name for it, and its date."""
    found = {name: cell for key, cell in reversed(post.items()) if cell for name in fields_named(key)}
    name = found.get("comment_id") or found.get("id") or found.get("text") or found.get("title") or ""
    return {PARENT: str(name), PARENT_DATE: found.get("created_at")}


def _inherited(fields: Fields) -> Fields:
    return {
        key: cell
        for key, cell in fields.items()
        if isinstance(cell, str) and not _INHERITED.isdisjoint(fields_named(key))
    }


def _is_signed(fields: Fields) -> bool:
    return any(
        not _OF_A_POST.isdisjoint(fields_named(key))
        for key, cell in fields.items()
        if not isinstance(cell, list | dict)
    )


def _is_dated_prose(fields: Fields) -> bool:
    """Whether an object looks like a post, though no key of its is known to hold a text."""
    words = {key: cell for key, cell in fields.items() if key not in _ENVELOPE_KEYS}
    return _has_prose(words) and any("created_at" in fields_named(key) for key in fields)


def _has_prose(value: Any) -> bool:
    return isinstance(value, dict) and any(map(is_prose, value.values()))


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)
