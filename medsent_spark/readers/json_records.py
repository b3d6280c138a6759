"""JSON Lines, JSON arrays, and objects that wrap a list of posts. All stream."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from medsent_spark.readers import limits
from medsent_spark.readers.layouts import WRAPPERS
from medsent_spark.readers.lines import BAD_BYTE, TOO_LONG
from medsent_spark.readers.records import UNFINISHED, Record, Reject, Resume

_DECODER = json.JSONDecoder(strict=False)  # home-made crawlers leave tabs and line breaks in strings
_WRAPPED_LIST = re.compile(rf'"(?:{"|".join(WRAPPERS)})"\s*:\s*\[(?=\s*[{{\]])')
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_FIRST_KEY = re.compile(r'\{\s*("[^"]*")')
_ANY_OBJECT = re.compile(r'\{\s*"')
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def read_json_lines(lines: Iterator[str], resume: Resume | None) -> Iterator[Record | Reject]:
    first = resume.line if resume else 1
    for number, line in enumerate(islice(lines, first - 1, None), first):
        if line == TOO_LONG:
            yield Reject.of(number, "too_large", number)
        elif line.strip():
            try:
                yield _record(number, _DECODER.decode(line), line, {})
            except RecursionError:
                yield Reject.of(number, "too_deep", line)
            except ValueError:
                yield Reject.of(number, "invalid_json" if line.endswith(("\n", "\r")) else UNFINISHED, line)


def read_json(text: io.TextIOWrapper) -> Iterator[Record | Reject]:
    """The objects of an array, or those of the list that an object wraps, or objects one after another."""
    window = _Window(text)
    shared, in_list = _enter_list(window)
    number, next_object = 0, None
    while window.skip(_BETWEEN):
        if window.text[window.at] == "]" and in_list:
            window.at += 1
            # A crawler that appends writes a second array after the first.
            if shared is not None or not window.skip(_BETWEEN) or window.text[window.at] != "[":
                if shared is None and window.at < len(window.text):
                    yield Reject.of(number + 1, "invalid_json", window.text[window.at :])
                return
            window.at += 1
            continue
        number, start = number + 1, window.at
        if next_object is None and (key := _FIRST_KEY.match(window.text, start)):
            next_object = re.compile(r"(?<=[,\n}])\s*\{\s*" + re.escape(key[1]))
        try:
            value, window.at = _DECODER.raw_decode(window.text, start)
            yield _record(number, value, window.text[start : window.at], shared or {})
        except (ValueError, RecursionError) as error:
            content, before = window.text[start : start + 1000], window.position
            window.at += 1
            more = window.find(next_object or _ANY_OBJECT)
            reason = "too_deep" if isinstance(error, RecursionError) else "invalid_json"
            if window.position - before > limits.RECORD_CHARACTERS:
                reason = "too_large"
            elif not more and content.startswith("{") and not window.text.rstrip().endswith(("]", "}")):
                reason = UNFINISHED
            yield Reject.of(number, reason, content)


class _Window:
    """A view of the text that always holds one record of the greatest allowed size."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._source, self._dropped = text, 0
        self.text, self.at = "", 0

    @property
    def position(self) -> int:
        return self._dropped + self.at

    def skip(self, filler: re.Pattern[str]) -> bool:
        """Move past `filler`. False at the end of the text."""
        while True:
            self._fill()
            start, self.at = self.at, filler.match(self.text, self.at).end()  # type: ignore[union-attr]
            if self.at == start:
                return self.at < len(self.text)

    def find(self, pattern: re.Pattern[str]) -> bool:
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


def _enter_list(window: _Window) -> tuple[dict[str, Any] | None, bool]:
    """Step into the list of posts. Gives a wrapper's `user`, which its posts share, and whether there is a list."""
    if window.skip(_BETWEEN) and window.text[window.at] == "[":
        window.at += 1
        return None, True
    for match in islice(_WRAPPED_LIST.finditer(window.text, window.at), 8):
        for closing in ("]}", "]}}"):
            try:
                wrapper = _DECODER.decode(window.text[window.at : match.end()].replace(BAD_BYTE, "") + closing)
            except (ValueError, RecursionError):
                continue
            window.at = match.end()
            return _flattened({"user": wrapper["user"]} if "user" in wrapper else {}), True
    return None, False


def _record(number: int, value: Any, source: str, shared: dict[str, Any]) -> Record | Reject:
    if len(source) > limits.RECORD_CHARACTERS:
        return Reject.of(number, "too_large", number)
    if BAD_BYTE in source:
        return Reject.of(number, "bad_bytes", source)
    if source.count("{") + source.count("[") > limits.JSON_DEPTH and _is_too_deep(value):
        return Reject.of(number, "too_deep", source)
    if not isinstance(value, dict):
        return Reject.of(number, "not_an_object", source)
    fields = _flattened(value)
    fields |= {key: cell for key, cell in shared.items() if key not in fields}
    cells = list(fields.values())
    if "\\ud" in source or "\\uD" in source:  # half an emoji, from a crawler that cut the text short
        cells = [_LONE_SURROGATE.sub("", cell) if isinstance(cell, str) else cell for cell in cells]
    return Record(number, tuple(fields), cells)


def _flattened(value: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, cell in value.items():
        if isinstance(cell, dict):
            flat.update({f"{key}.{inner}": item for inner, item in cell.items()})
        else:
            flat[key] = cell
    return flat


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        nested = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        level = [item for items in nested for item in items]
    return any(isinstance(each, dict | list) for each in level)
