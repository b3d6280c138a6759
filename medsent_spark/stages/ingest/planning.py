"""Decides which of the settings and of the command line's options reach which files.

A rule in the settings names its files, so it always applies. An option on the command line names none. It is a
*remedy* if some file is in want of it, and then leaves the settled files alone. Otherwise it is a *correction*.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from medsent_spark.privacy.paths import PrivatePaths
from medsent_spark.readers.layouts import column_key
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.sources import Source
from medsent_spark.settings import Settings, merged
from medsent_spark.stages.ingest.file_state import HINTS, MAPPING, READ, SKIPPED, Choices, FileState, ReadPlan
from medsent_spark.stages.ingest.ledger import Ledger


def read_plans(
    sources: Sequence[Source], settings: Settings, ledger: Ledger, key: bytes, days: tuple[date, date] | None
) -> tuple[list[ReadPlan], list[str]]:
    """A plan for each source, and a note on the files that the command line's options do not reach."""
    paths, given = PrivatePaths(key, (source.path for source in sources)), settings.ingest.every_file.choices
    for choices in (given, *(rule.choices for rule in settings.ingest.files)):
        ReadOptions.of(choices, settings.time_zone)  # a plain message now, and not a stack trace from a task
    # A backfill is given its files a few at a time.
    is_alone = not days and sum(source.format is not None for source in sources) == 1
    plans = [
        ReadPlan(
            source,
            path := paths.shown(source.path),
            settings.time_zone,
            ledger.states.get(path),
            offered=given,
            imposed=settings.ruled_choices(source.path),
            is_alone=is_alone,
            author=paths.author(source.path),
            days=days,
        )
        for source in sources
    ]
    corrections = {name for name in given if is_alone or _is_correction(name, given, plans, ledger)}
    passed_over = 0
    for place, plan in enumerate(plans):
        reaching = _reaching(plan, given, corrections, is_waiting=plan.path in ledger.waiting)
        # Where a rule sets an option too, the command line has the last word.
        imposed = merged(
            plan.imposed, {name: given[name] for name in given if name in reaching or name in plan.imposed}
        )
        plans[place] = replace(plan, imposed=imposed)
        if plan.before and not plans[place].reinterprets(plan.before):
            passed_over += plan.before.status == READ and replace(plan, imposed=given).reinterprets(plan.before)
    note = (
        f"{passed_over:,} files keep the way they were read, as the options seem meant for others. "
        "To change one, give it alone, or write a rule for it under [[ingest.files]]."
    )
    return plans, [note] if passed_over else []


def _is_correction(name: str, given: Choices, plans: Sequence[ReadPlan], ledger: Ledger) -> bool:
    dumps = [plan for plan in plans if plan.source.format]
    settled = [plan.before for plan in dumps if plan.before]
    # The last test is what makes a retry do nothing more than the first run did.
    is_wanted = any(plan.path in ledger.waiting for plan in dumps) or any(
        name in state.hints_lacked or state.options.get(name) == given[name] for state in settled
    )
    if name in HINTS:
        return not is_wanted and not any(plan.has_changed for plan in dumps)
    names_its_columns = name == "columns" and all(isinstance(column, str) for column in given[name].values())
    return not is_wanted and (names_its_columns or len(settled) == len(dumps))


def _reaching(plan: ReadPlan, given: Choices, corrections: set[str], is_waiting: bool) -> set[str]:
    if (before := plan.before) is None:  # it is offered them all, unless it proves to be a copy
        return corrections
    if before.status == SKIPPED and not plan.source.named:
        return corrections & set(MAPPING)
    reaching = {name for name in given if is_waiting or name in corrections or name in before.hints_lacked}
    if plan.has_changed and "crawl_date" not in before.hints_lacked:
        reaching.discard("crawl_date")  # it is that of the new rows
    if not (plan.is_alone or is_waiting or _fits(given, before)):
        reaching -= set(MAPPING)
    return reaching


def _fits(given: Choices, state: FileState) -> bool:
    keys = set(map(column_key, state.header))
    named = [column for column in given.get("columns", {}).values() if column and isinstance(column, str)]
    return all(column_key(column) in keys for column in named)
