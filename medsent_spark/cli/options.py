"""The options that commands share. Each group is declared once, and reaches a command as settings."""

import functools
import inspect
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from medsent_spark.cli import output
from medsent_spark.errors import MedsentError

if TYPE_CHECKING:
    from medsent_spark.lake.lake import Lake
    from medsent_spark.lake.runs import Run
    from medsent_spark.settings import Settings

Inputs = Annotated[list[str], Argument(help="Files, folders, globs, URIs or db:NAME.", show_default=False)]
Overrides = dict[str, Any]
_READING = "Reading files"


@dataclass(frozen=True)
class Call:
    """One invocation, with its settings resolved."""

    command: str
    settings: "Settings"
    as_json: bool

    @functools.cached_property
    def lake(self) -> "Lake":
        from medsent_spark.lake.lake import Lake

        if not self.settings.lake:
            raise MedsentError("Name the lake with --lake PATH, or with `lake` in the settings.")
        return Lake(self.settings.lake, self.settings.spark)

    @contextmanager
    def running(self, makes_lake: bool = False) -> Iterator["Run"]:
        """Hold the lake, record the run, and print its summary."""
        from medsent_spark.lake.runs import running

        if not makes_lake:
            self.lake.require()
        with output.stage_spinner() as announce, running(self.command, self.lake, self.settings, announce) as run:
            yield run
        self.show(run.summary, output.show_stages)

    def show(self, result: Mapping[str, Any], for_people: Callable[[Any], None] = output.show_fields) -> None:
        if self.settings.summary_file:
            self.settings.summary_file.write_text(output.as_json(result), "utf-8")
        if self.as_json:
            print(output.as_json(result))
        else:
            for_people(result)


def lake_options(
    lake: Annotated[str | None, Option(help="The lake's folder or URI.")] = None,
    collection: Annotated[str | None, Option(help="The set of posts whose figures belong together.")] = None,
) -> Overrides:
    return {"lake": lake, "collection": collection}


def model_options(
    model: Annotated[Path | None, Option(help="A folder that `train` wrote.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu, cuda or cuda:N.")] = None,
) -> Overrides:
    return {"model": {"path": model, "device": device}}


def reading_options(
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=COLUMN", help="Map a field to a column's name or position.", rich_help_panel=_READING),
    ] = None,
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row names the columns.", rich_help_panel=_READING),
    ] = None,
    encoding: Annotated[str | None, Option(help="By default it is detected.", rich_help_panel=_READING)] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.", rich_help_panel=_READING)
    ] = None,
    crawl_date: Annotated[
        datetime | None,
        Option(
            formats=["%Y-%m-%d", "%Y-%m-%d %H:%M"],
            help="What 昨天 and year-less dates count from.",
            rich_help_panel=_READING,
        ),
    ] = None,
) -> Overrides:
    mapped = pairs(
        [part for given in column or () for part in (given.split(",") if given.count("=") > 1 else [given])], "--column"
    )
    columns = {field: int(name) if name.isdecimal() else name for field, name in mapped.items()}
    return {
        "ingest": {
            "every_file": {
                "columns": columns,
                "header": header,
                "encoding": encoding,
                "day_first": day_first,
                "crawl_date": crawl_date,
            }
        }
    }


def _always(
    conf: Annotated[Path | None, Option(envvar="MEDSENT_CONF", help="A TOML settings file.")] = None,
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting, such as topics.count=6.")
    ] = None,
    json: Annotated[bool, Option("--json", help="Write one JSON object to stdout.")] = False,
) -> None:
    """The signature is all that is used."""


def takes(*groups: Callable[..., Overrides]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these groups' options. Its first parameter receives the `Call`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def invoke(conf: Path | None, set_: list[str] | None, json: bool, **given: Any) -> None:
            from medsent_spark.settings import load_settings, merged

            layers = [
                group(**{name: given.pop(name) for name in inspect.signature(group).parameters}) for group in groups
            ]
            dotted = [_nested(key, value) for key, value in pairs(set_ or [], "--set").items()]
            command(Call(command.__name__, load_settings(conf, merged(*dotted, *layers)), json), **given)

        parameters = [
            parameter
            for part in (command, *groups, _always)
            for parameter in inspect.signature(part).parameters.values()
        ][1:]
        signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
        invoke.__signature__ = signature  # type: ignore[attr-defined]
        invoke.__annotations__ = {each.name: each.annotation for each in parameters}
        return invoke

    return decorate


def pairs(given: list[str], option: str) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise MedsentError(f"{option} takes NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in given)}


def _nested(key: str, text: str) -> Overrides:
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        value = text
    # Spark's own names have dots in them.
    for name in reversed(["spark", key] if key.startswith("spark.") else key.split(".")):
        value = {name: value}
    return value
