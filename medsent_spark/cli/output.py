"""What commands print. Results go to stdout, and progress to stderr."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

_UNWRAPPED = 200  # columns, in a log or a pipe


def as_json(result: Mapping[str, Any]) -> str:
    return json.dumps(result, ensure_ascii=False, default=str)


def show_fields(result: Mapping[str, Any], indent: str = "") -> None:
    for name, value in result.items():
        if isinstance(value, Mapping) and any(isinstance(inner, Mapping) for inner in value.values()):
            print(f"{indent}{name}:")
            show_fields(value, indent + "  ")
        elif name == "notes":
            _show_notes(value)
        else:
            print(f"{indent}{name}: {_phrase(value)}")


def show_stages(summary: Mapping[str, Mapping[str, Any]]) -> None:
    for stage, result in summary.items():
        facts = {name: len(value) if name == "new_alerts" else value for name, value in result.items()}
        shown = {
            name: value for name, value in facts.items() if name not in ("seconds", "notes") and value not in ({}, [])
        }
        print(f"{stage:<8}{result['seconds']:6.1f} s  {_phrase(shown)}")
    _show_notes(note for result in summary.values() for note in result.get("notes", ()))


def show_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.table import Table

    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(_phrase, row))
    _console().print(table)


@contextmanager
def stage_spinner() -> Iterator[Callable[[str], None]]:
    console = _console(stderr=True)
    if not console.is_terminal:
        yield lambda stage: console.print(f"{stage} …")
        return
    with console.status("") as status:
        yield status.update


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; in a log, a line as each part ends."""
    from rich.progress import Progress

    with Progress(console=_console(stderr=True), transient=True) as bars:
        bar = bars.add_task("Preparing", total=None)

        def advance(doing: str, done: int, total: int) -> None:
            bars.update(bar, description=doing, completed=done, total=total)
            if done == total:
                bars.console.print(f"{doing}: done")

        yield advance


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    # No markup: a post's [red] is an emoticon.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    return console


def _show_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        print(f"note: {_phrase(note)}")


def _phrase(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(
            f"{name.replace('_', ' ')} "
            + (f"({_phrase(inner)})" if isinstance(inner, Mapping | list) else _phrase(inner))
            for name, inner in value.items()
        )
    if isinstance(value, list):
        return ", ".join(map(_phrase, value))
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "–"}[value]
    # A post's control characters must not reach the terminal.
    text = f"{value:.3f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
    return "".join(character if character.isprintable() else " " for character in text)
