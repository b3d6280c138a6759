"""Reads the texts and labels that `train`, `evaluate` and `compare` take."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from medsent_spark.errors import MedsentError
from medsent_spark.readers.binding import Binding
from medsent_spark.readers.cells import cell, value
from medsent_spark.readers.head_labels import coded_row, head_labels
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.reader import Reader
from medsent_spark.readers.records import NotPosts, Record, Reject, Unreadable
from medsent_spark.readers.sources import Source, find_sources
from medsent_spark.sentiment.codebook import KIND, SERIOUS

Item = tuple[Record, Binding] | Reject
OptionsFor = Callable[[str], ReadOptions]  # from a file's path
AUDIT, QUEUE = "audit", "queue"  # the values of a review sheet's review_kind column


@dataclass
class Labelled:
    """Each row has a target (a label, a teacher's probabilities or a star rating), classes of heads, or both."""

    texts: list[str] = field(default_factory=list)
    targets: list[str | dict[str, float] | float] = field(default_factory=list)
    heads: list[dict[str, str]] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    sites: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    foreign_columns: set[str] = field(default_factory=set)  # named as a head, but holding something else


def items_of(inputs: Iterable[str], options: OptionsFor) -> Iterator[tuple[Source, Item]]:
    """Everything in the files that hold texts. A file that cannot be read is an error that names it."""
    for source in find_sources(inputs):
        try:
            yield from ((source, item) for item in Reader(source, options(source.path)))
        except Unreadable as failure:
            if source.named or not isinstance(failure, NotPosts):
                raise MedsentError(f"{source.path}: {failure}") from failure


def read_texts(inputs: Iterable[str], options: OptionsFor) -> Iterator[str]:
    return (value(*item, "text") for _, item in items_of(inputs, options) if not isinstance(item, Reject))


def read_labelled(
    inputs: Iterable[str], options: OptionsFor, prefer_stars: bool = False, to_learn: bool = True
) -> Labelled:
    """In rows `to_learn` from, p_<class> columns overrule `label`, which `predict` also writes."""
    rows = Labelled()
    for path, found in groupby(items_of(inputs, options), key=lambda pair: pair[0].path):
        _add_file(rows, path, (item for _, item in found), prefer_stars, to_learn)
    if not any(target != "" for target in rows.targets) and not any(rows.heads):
        raise MedsentError(
            "No row has both a text and a label. Labels go in a column called label, stars, p_<class>, kind or "
            "serious, in one named after an aspect, or in one named with --column label=NAME."
        )
    return rows


def _add_file(rows: Labelled, path: str, items: Iterable[Item], prefer_stars: bool, to_learn: bool) -> None:
    coded = []
    for item in items:
        if isinstance(item, Reject):
            rows.left_out[item.reason] += 1
            continue
        record, binding = item
        if AUDIT in record.cells and "review_kind" in record.header and to_learn:
            rows.left_out["audit_label"] += 1  # it must not train the model that it audits
            continue
        try:
            text, target = value(*item, "text"), _target(*item, prefer_stars, to_learn)
            weight = _number(value(*item, "weight") or "1")
        except ValueError as error:
            raise MedsentError(f"{path}, line {record.line}: {error}") from error
        if not text:
            rows.left_out["no_text"] += 1
            continue
        rows.texts.append(text)
        rows.targets.append(target)
        rows.weights.append(weight)
        rows.sites.append(value(*item, "hospital"))
        coded.append(coded_row(record, "label" in binding.columns, has_label=target != ""))
    heads, foreign = head_labels(path, coded)
    rows.heads += heads
    rows.foreign_columns.update(foreign)


def _target(record: Record, binding: Binding, prefer_stars: bool, teacher: bool) -> str | dict[str, float] | float:
    if teacher:
        # `predict` writes the heads' probabilities beside the classes'.
        of_heads = ("p_voice", "p_serious") if {KIND, SERIOUS} <= set(record.header) else ()
        taught = {
            name[2:].lower(): _number(str(found))
            for place, name in enumerate(record.header)
            if name[:2].lower() == "p_" and name not in of_heads
            if (found := cell(record, place)) not in (None, "") and found == found
        }
        if len(taught) > 1:
            if not sum(taught.values()):
                raise ValueError("the probabilities are all zero.")
            return taught
    label, stars = value(record, binding, "label"), value(record, binding, "stars")
    if prefer_stars or "label" not in binding.columns:
        rating = stars or label
        return _number(rating.rstrip("星分 ")) if rating else ""
    return label


def _number(text: str) -> float:
    try:
        number = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{text[:24]!r} should be a number, and not below zero.")
    return number
