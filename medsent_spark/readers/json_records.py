"""JSON Lines, and JSON of any size and shape. Both stream, and a damaged object costs only itself."""

import io
import json
import re
from collections.abc import Generator, Iterator
from itertools import count, islice, repeat
from typing import Any

from medsent_spark.readers import limits
from medsent_spark.readers.json_documents import Documents, Fields, without_mongo_types
from medsent_spark.readers.layouts import is_comment_list
from medsent_spark.readers.lines import BAD_BYTE, TOO_LONG
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.records import UNFINISHED, Record, Reject, Resume

_DECODER = json.JSONDecoder(strict=False)  # home-made crawlers leave tabs and line breaks in strings
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_KEY = re.compile(r'("(?:[^"\\]|\\.){0,200}")\s{0,200}:\s{0,200}')
_FIRST_KEY = re.compile(r'\{\s{0,200}("[^"]{0,200}")')
_ANY_OBJECT = re.compile(r'\{\s{0,200}"')
_BRACKET = re.compile(r'(?P<of_key>":\s{0,200})?(?P<object>\{(?=\s{0,200}"))|[][{}]')
_NESTED = re.compile(r"(?:\[\s{0,200}){0,2}\{")  # an object, or a list of them
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def read_json_lines(lines: Iterator[str], options: ReadOptions, resume: Resume | None) -> Iterator[Record | Reject]:
    first, documents = resume.line if resume else 1, Documents(options)
    for number, line in enumerate(islice(lines, first - 1, None), first):
        if line == TOO_LONG:
            yield Reject.of(number, "too_large", number)
        elif line.strip():
            try:
                value = _DECODER.decode(line)
            except RecursionError:
                yield Reject.of(number, "too_deep", line)
            except ValueError:
                yield Reject.of(number, "invalid_json" if line.endswith(("\n", "\r")) else UNFINISHED, line)
            else:
                yield from _records(repeat(number), value, line, documents, {})


def read_json(text: io.TextIOWrapper, options: ReadOptions) -> Iterator[Record | Reject]:
    """The records of all the values in a text, numbered from 1."""
    return _Parser(text, Documents(options)).values({}, depth=0)


class _Parser:
    """Decodes a value whole where it can. Where a value is too large or is damaged, it steps inside."""

    def __init__(self, text: io.TextIOWrapper, documents: Documents) -> None:
        self._window, self._documents, self._numbers = _Window(text), documents, count(1)

    def values(self, shared: Fields, depth: int) -> Iterator[Record | Reject]:
        """Up to the end of the list that the window is in, or at depth 0 of the text."""
        window = self._window
        while window.skip(_BETWEEN):
            if window.text[window.at] in "]}":
                window.at += 1
                if depth and window.text[window.at - 1] == "]":
                    return
                continue  # the end of a damaged value
            yield from self._value(shared, depth)

    def _value(self, shared: Fields, depth: int) -> Iterator[Record | Reject]:
        window = self._window
        position, opening = window.position, window.text[window.at : window.at + 1000]
        if opening[0] == "[" and depth < limits.JSON_DEPTH:
            window.at += 1
            yield from self.values(shared, depth + 1)
            return
        value, source, fault = self._decode()
        if not fault:
            yield from _records(self._numbers, value, source, self._documents, shared)
            return
        if opening[0] == "{" and depth < limits.JSON_DEPTH and (yield from self._members(shared, depth + 1)):
            return
        if source:  # it is whole, so its end is known
            window.at += max(position + len(source) - window.position, 0)
        else:
            window.back_to(position)  # a torn string may have run on into the next object
            more = window.skip_damaged_value()
            if window.position - position > limits.RECORD_CHARACTERS and fault != "too_deep":
                fault = "too_large"
            elif not more and opening[0] == "{" and not window.text.rstrip().endswith(("]", "}")):
                fault = UNFINISHED
        yield Reject.of(next(self._numbers), fault, opening)

    def _members(self, shared: Fields, depth: int) -> Generator[Record | Reject, None, bool]:
        """The records that an object holds. False if it proves to be a damaged record itself."""
        window, documents = self._window, self._documents
        own: Fields = {}
        lists: list[str] = []  # the keys that hold records
        size = 0
        window.at += 1
        while window.skip(_BETWEEN) and (key := _KEY.match(window.text, window.at)):
            window.at, name = key.end(), _key_name(key[1])
            value, source, fault = self._decode()
            is_nested = _NESTED.match(window.text, key.end())
            if not fault and not documents.holds_records(name, value, own):
                if (size := size + len(source)) > limits.RECORD_CHARACTERS:
                    break
                own[name] = value
                continue
            if fault and not (is_nested and (lists or documents.may_hold_records(name, own))):
                break
            lists.append(name)
            inner = documents.shared_under(name, own, shared)
            if fault:
                yield from self._value(inner, depth)
            else:
                yield from _records(self._numbers, value, source, documents, inner)
        # What is left of a damaged holder is read as further values, so that none of it goes uncounted.
        window.at += bool(lists) and window.text.startswith("}", window.at)
        if lists and documents.is_post(own, has_lists=not all(map(is_comment_list, lists))):
            yield from _records(self._numbers, own, json.dumps(own), documents, shared)
        return bool(lists)

    def _decode(self) -> tuple[Any, str, str]:
        """The value at the window, its source and its fault. The window moves past it only if it has no fault."""
        window = self._window
        try:
            value, end = _DECODER.raw_decode(window.text, window.at)
        except RecursionError:
            return None, "", "too_deep"
        except ValueError:
            return None, "", "invalid_json"
        source = window.text[window.at : end]
        if len(source) > limits.RECORD_CHARACTERS or BAD_BYTE in source:
            return None, source, "bad_bytes" if BAD_BYTE in source else "too_large"
        if _is_too_deep(value, source):
            return None, source, "too_deep"
        window.at = end
        return value, source, ""


class _Window:
    """A view of the text that always holds one record of the greatest allowed size."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._source, self._dropped = text, 0
        self.text, self.at = "", 0

    @property
    def position(self) -> int:
        return self._dropped + self.at

    def back_to(self, position: int) -> None:
        """Or to the start of the view, if that has moved further on."""
        self.at = max(position - self._dropped, 0)

    def skip(self, filler: re.Pattern[str]) -> bool:
        """Move past `filler`. False at the end of the text."""
        while True:
            self._fill()
            start, self.at = self.at, filler.match(self.text, self.at).end()  # type: ignore[union-attr]
            if self.at == start:
                return self.at < len(self.text)

    def skip_damaged_value(self) -> bool:
        """Move to what follows it. Its quotes cannot be trusted, so only brackets are counted. False at the end."""
        start, depth = self.at, 1
        first_key = _FIRST_KEY.match(self.text, start)
        for mark in _BRACKET.finditer(self.text, start + 1) if self.text.startswith("{", start) else ():
            if mark["object"] and not mark["of_key"]:
                is_alike = first_key and self.text.startswith(first_key[0], mark.start("object"))
                if depth == 1 or is_alike:  # the next object, after one that was cut short
                    self.at = mark.start("object")
                    return True
            depth += -1 if mark[0] in "]}" else 1
            if depth == 0:
                self.at = mark.end() if mark[0] == "}" else mark.start()
                return True
            if depth > limits.JSON_DEPTH:
                break
        self.at = start + 1
        return self._find(_ANY_OBJECT)

    def _find(self, pattern: re.Pattern[str]) -> bool:
        """Move to the next match. False, at the end of the text, if there is none."""
        while not (match := pattern.search(self.text, self.at)):
            self.at = max(self.at, len(self.text) - 1000)
            if not self._fill():
                self.at = len(self.text)
                return False
        self.at = match.start()
        return True

    def _fill(self) -> bool:
        most = limits.RECORD_CHARACTERS
        if len(self.text) - self.at > most or not (more := self._source.read(2 * most)):
            return False
        self._dropped, self.text, self.at = self.position, self.text[self.at :] + more, 0
        return True


def _records(
    numbers: Iterator[int], value: Any, source: str, documents: Documents, shared: Fields
) -> Iterator[Record | Reject]:
    if _is_too_deep(value, source):
        yield Reject.of(next(numbers), "too_deep", source)
        return
    has_bad_bytes, has_escapes = BAD_BYTE in source, "\\ud" in source or "\\uD" in source
    for fields in documents.records(without_mongo_types(value) if '"$' in source else value, shared):
        if fields is None:
            yield Reject.of(next(numbers), "not_an_object", source[:1000])
        elif has_bad_bytes and BAD_BYTE in json.dumps(fields, ensure_ascii=False):
            yield Reject.of(next(numbers), "bad_bytes", fields)
        elif has_escapes or shared:
            yield Record(next(numbers), tuple(map(_whole, fields)), list(map(_whole, fields.values())))
        else:
            yield Record(next(numbers), tuple(fields), list(fields.values()))


def _whole(cell: Any) -> Any:
    """Without half an emoji, from a crawler that cut the text short."""
    if isinstance(cell, list):
        return list(map(_whole, cell))
    return _LONE_SURROGATE.sub("", cell) if isinstance(cell, str) else cell


def _key_name(quoted: str) -> str:
    try:
        return _DECODER.decode(quoted)
    except ValueError:
        return quoted


def _is_too_deep(value: Any, source: str) -> bool:
    if source.count("{") + source.count("[") <= limits.JSON_DEPTH:
        return False
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        nested = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        level = [item for items in nested for item in items]
    return any(isinstance(each, dict | list) for each in level)
