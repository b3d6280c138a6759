"""Chooses, for each year and topic, the best evidence of the model's errors, and adjusts satisfaction by it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from medsent_spark.opinion.adjustment import Adjusted, Cell, from_audit, from_held_out_errors, pooled, within
from medsent_spark.opinion.indicators import YEAR
from medsent_spark.sentiment.held_out import HeldOutErrors

_ADJUSTED = ["satisfaction_adjusted", "satisfaction_low", "satisfaction_high", "adjustment"]
_LEAST_AUDIT = 30  # labels in one cell
_LEAST_AUDIT_REACH = 0.8  # of a cell's posts that were in the lake when the audit sample was drawn


class _Stratum(NamedTuple):
    """The posts of a year that share one correction."""

    tallies: pd.DataFrame
    cell: Cell
    figure: Adjusted


@dataclass(frozen=True)
class Evidence:
    held_out: Mapping[str, HeldOutErrors]  # by the source they were measured on
    audit: pd.DataFrame  # collection, year, topic_id, score, truth, drawn_at_batch

    def adjust(self, tallies: pd.DataFrame) -> pd.DataFrame:
        """From the topic tallies, a row for each topic, and one with no topic_id for each whole year."""
        audits = dict(iter(self.audit.groupby(YEAR)))
        rows = [
            (*year, topic_id, *figure)
            for year, posts in tallies[tallies.scored > 0].groupby(YEAR)
            for topic_id, figure in self._of_year(posts, audits.get(year, self.audit[:0]))
        ]
        table = pd.DataFrame(rows, columns=[*YEAR, "topic_id", *_ADJUSTED])
        return table.astype({"year": "Int32", "topic_id": "Int32"})

    def _of_year(self, posts: pd.DataFrame, audit: pd.DataFrame) -> Iterator[tuple[int | None, Adjusted]]:
        audited = _audited(posts, audit)
        strata = [_Stratum(posts, Cell.of(posts), audited)] if audited else list(self._by_held_out_errors(posts))
        if not strata:
            return
        yield None, pooled([(cell.posts, figure) for _, cell, figure in strata])
        for topic_id, topic in posts.groupby("topic_id"):
            parts = [
                (own.scored.sum(), within(Cell.of(own), cell, figure))
                for rows, cell, figure in strata
                if len(own := rows[rows.topic_id.isin([topic_id])])
            ]
            yield topic_id, _audited(topic, audit[audit.topic_id.isin([topic_id])]) or pooled(parts)

    def _by_held_out_errors(self, posts: pd.DataFrame) -> Iterator[_Stratum]:
        if not self.held_out:
            return
        likest = {source: self._likest(source, Cell.of(rows)) for source, rows in posts.groupby("source")}
        for measured_on, rows in posts.groupby(posts.source.map(likest)):
            cell = Cell.of(rows)
            yield _Stratum(rows, cell, from_held_out_errors(cell, self.held_out[measured_on]))

    def _likest(self, source: str, cell: Cell) -> str:
        """The share of neutral texts tells reviews from posts, and does not move with satisfaction."""
        if source in self.held_out:
            return source
        return min(self.held_out, key=lambda name: abs(self.held_out[name].neutral_share - cell.probabilities[1]))


def _audited(posts: pd.DataFrame, audit: pd.DataFrame) -> Adjusted | None:
    if len(audit) < _LEAST_AUDIT:
        return None
    cell, reached = Cell.of(posts), posts.scored[posts.first_batch <= audit.drawn_at_batch.max()].sum()
    if reached < _LEAST_AUDIT_REACH * cell.posts:
        return None
    return from_audit(cell, audit.score.to_numpy(), audit.truth.to_numpy())
