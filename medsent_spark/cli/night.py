"""The night's stages, one by one or all together."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from medsent_spark.cli import output
from medsent_spark.cli.options import Call, Inputs, lake_options, model_options, pairs, reading_options, takes
from medsent_spark.errors import MedsentError

if TYPE_CHECKING:
    from medsent_spark.lake.runs import Run
    from medsent_spark.readers.sources import Source

AcceptRejects = Annotated[bool, Option("--accept-rejects", help="Take the good records in, however many are bad.")]
_DAY = ["%Y-%m-%d"]


@takes(lake_options, model_options, reading_options)
def run(call: Call, inputs: Inputs, accept_rejects: AcceptRejects = False) -> None:
    """The whole night: ingest, score, topics, measure, publish, report."""
    from medsent_spark.stages.ingest.stage import ingest

    sources = _sources(call, inputs)
    with call.running(makes_lake=True) as night:
        night.stage(ingest, sources, accept_rejects)
        bring_up_to_date(night)
        if not call.as_json:
            _show_topics(call)


@takes(lake_options, model_options, reading_options)
def backfill(
    call: Call,
    inputs: Inputs,
    first: Annotated[datetime, Option("--from", formats=_DAY, help="The first day whose posts are taken.")],
    last: Annotated[datetime, Option("--to", formats=_DAY, help="The last such day.")],
    chunk_mb: Annotated[float, Option(min=0, help="How much input to commit at a time.")] = 2000,
    accept_rejects: AcceptRejects = False,
) -> None:
    """Take in an archive's posts of some days, committing as it goes. Run it again to resume."""
    from medsent_spark.readers.sources import in_chunks
    from medsent_spark.stages.ingest.stage import ingest
    from medsent_spark.stages.score import score

    if last < first:
        raise MedsentError(f"--to {last:%Y-%m-%d} is before --from {first:%Y-%m-%d}.")
    sources = _sources(call, inputs)
    with call.running(makes_lake=True) as job:
        for chunk in in_chunks(sources, chunk_mb * 1e6):
            job.stage(ingest, chunk, accept_rejects, (first.date(), last.date()))
            job.stage(score)
        # Topics wait for the end, so that each year is fitted on all of its posts.
        bring_up_to_date(job)


def bring_up_to_date(run: "Run") -> None:
    """Every stage after ingest."""
    from medsent_spark.stages import measure, publish, report, score, topics

    for stage in (score.score, topics.topics, measure.measure, publish.publish, report.report):
        run.stage(stage)


@takes(lake_options, reading_options)
def ingest(call: Call, inputs: Inputs, accept_rejects: AcceptRejects = False) -> None:
    """Read what is new in the files into `posts`."""
    from medsent_spark.stages.ingest.stage import ingest

    sources = _sources(call, inputs)
    with call.running(makes_lake=True) as run:
        run.stage(ingest, sources, accept_rejects)


@takes(lake_options, model_options)
def score(call: Call) -> None:
    """Score the posts that the model has not seen. --model makes that model the lake's current one."""
    from medsent_spark.stages.score import score

    with call.running() as run:
        run.stage(score)


@takes(lake_options)
def topics(
    call: Call,
    refit: Annotated[
        list[str] | None, Option(metavar="YEAR|open|all", help="Fit these years again, from their stored models.")
    ] = None,
    name: Annotated[list[str] | None, Option(metavar="YEAR/ID=NAME", help="Give a topic a name of your own.")] = None,
) -> None:
    """Give each new post its topic, fitting a year when it needs it."""
    from medsent_spark.stages.topics import Refit, name_topic, topics

    try:
        asked = Refit(
            [int(year) for year in refit or () if year not in ("open", "all")],
            "open" in (refit or ()),
            "all" in (refit or ()),
        )
        names = [
            (int(key.partition("/")[0]), int(key.partition("/")[2]), text)
            for key, text in pairs(name or [], "--name").items()
        ]
    except ValueError:
        raise MedsentError("Write --refit 2020, open or all, and --name 2020/3=疫苗.") from None
    with call.running() as run:
        run.stage(topics, asked)
        for naming in names:
            name_topic(call.lake, call.settings.collection, *naming)


@takes(lake_options)
def measure(call: Call) -> None:
    """Work out attention, satisfaction, the forecast and the alerts."""
    from medsent_spark.stages.measure import measure

    with call.running() as run:
        run.stage(measure)
        if not call.as_json:
            _show_topics(call)


@takes(lake_options)
def publish(call: Call) -> None:
    """Load the figures into the warehouse that MEDSENT_WAREHOUSE__URL names, or into <lake>/warehouse.db."""
    from medsent_spark.stages.publish import publish

    with call.running() as run:
        run.stage(publish)


def report_options(
    output: Annotated[str | None, Option(help="By default <lake>/report.html.")] = None,
    language: Annotated[str | None, Option(help="zh or en.")] = None,
) -> dict[str, Any]:
    return {"report": {"path": output, "language": language}}


@takes(lake_options, report_options)
def report(call: Call) -> None:
    """Write the report, as one HTML file that works offline."""
    from medsent_spark.stages.report import report

    with call.running() as run:
        run.stage(report)


def _sources(call: Call, inputs: list[str]) -> "list[Source]":
    """Without the lake's own files, should it lie inside the input."""
    from medsent_spark.readers.sources import find_sources

    sources = find_sources(inputs, call.settings.ingest.queries)
    return [source for source in sources if not source.path.startswith(call.lake.path(""))]


def _show_topics(call: Call) -> None:
    from medsent_spark.lake.tables import TOPIC_OPINION

    columns = ["name", "posts", "attention", "satisfaction", "satisfaction_adjusted", "quadrant"]
    rows = [row for row in call.lake.records(TOPIC_OPINION) if row["collection"] == call.settings.collection]
    if rows:
        cells = ([str(row["year"]), row["topic_id"], *(row[name] for name in columns)] for row in rows)
        output.show_table(["year", "topic", *(name.removeprefix("satisfaction_") for name in columns)], cells)


COMMANDS = [run, ingest, score, topics, measure, publish, report, backfill]
