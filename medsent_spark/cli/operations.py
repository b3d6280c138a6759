"""Commands for whoever looks after a lake."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from medsent_spark.cli import output as printing
from medsent_spark.cli.erasure import erase
from medsent_spark.cli.night import bring_up_to_date
from medsent_spark.cli.options import Call, Inputs, lake_options, model_options, takes
from medsent_spark.cli.plans import label_options, read_examples

models = typer.Typer(help="List, promote, rescore and roll back a lake's models.", no_args_is_help=True)
review = typer.Typer(help="Send posts to a person in a spreadsheet, and take their labels back.", no_args_is_help=True)


@takes(lake_options)
def status(call: Call) -> None:
    """Show freshness, backlog, rejects and drift."""
    from medsent_spark.stages.status import status

    call.show(status(call.lake))


@takes(lake_options, model_options)
def doctor(call: Call) -> None:
    """Check Java, the JARs, the workers' Python, the model, the device, the lake and the warehouse."""
    from medsent_spark.stages.doctor import checks

    results = checks(call.lake if call.settings.lake else None, call.settings)
    rows = [[name, "ok" if check["ok"] else "FAILED", check["detail"]] for name, check in results.items()]
    call.show(results, lambda _: printing.show_table(["check", "result", "detail"], rows))
    if not all(check["ok"] for check in results.values()):
        raise typer.Exit(1)


@takes(lake_options)
def export(
    call: Call,
    output: Annotated[Path, Option(help="An .xlsx file, or a folder for Parquet.", show_default=False)],
    posts: Annotated[bool, Option("--posts", help="Add the table of posts.")] = False,
) -> None:
    """Write the warehouse's tables to files."""
    from medsent_spark.stages.publish import export

    with call.running() as run:
        run.stage(export, output, posts)


@takes(lake_options)
def maintain(
    call: Call, keep_hours: Annotated[int, Option(min=0, help="How far back old versions stay readable.")] = 168
) -> None:
    """Compact the tables' small files, and delete those that are no longer needed."""
    from medsent_spark.stages.maintain import compact, vacuum

    with call.running() as run:
        run.stage(compact)
        run.stage(vacuum, keep_hours)


@takes()
def jars(call: Call, s3: Annotated[bool, Option("--s3", help="Add those for a lake on S3.")] = False) -> None:
    """Print the JARs for `spark-submit --jars`, fetching them the first time."""
    from medsent_spark.lake.jars import jars
    from medsent_spark.lake.session import check_java

    check_java()
    paths = list(map(str, jars(s3)))
    call.show({"jars": paths}, lambda _: print(",".join(paths)))


@models.command("list")
@takes(lake_options)
def list_models(call: Call) -> None:
    """The models promoted so far. The last is current."""
    from medsent_spark.lake.tables import MODELS

    call.lake.require()
    rows = call.lake.records(MODELS)
    call.show(
        {"models": rows}, lambda _: printing.show_table(MODELS.schema.names, (list(row.values()) for row in rows))
    )


@models.command()
@takes(lake_options, label_options)
def promote(
    call: Call,
    bundle: Annotated[Path, Argument(help="A folder that `train` wrote.")],
    if_better_on: Annotated[
        str | None, Option(metavar="FILE", help="Only if it beats the current model on these held-out labels.")
    ] = None,
) -> None:
    """Make a model current. The figures change, all at once, at the next run or `models rescore`."""
    from medsent_spark.stages.promotion import promote

    held_out = read_examples(call, [if_better_on], to_learn=False) if if_better_on else None
    with call.running() as run:
        run.stage(promote, bundle, held_out)


@models.command()
@takes(lake_options, model_options)
def rescore(call: Call) -> None:
    """Bring the scores, figures, warehouse and report into line with the current model."""
    with call.running() as run:
        bring_up_to_date(run)


@models.command()
@takes(lake_options)
def rollback(call: Call) -> None:
    """Go back to the model before the current one, and publish its figures."""
    from medsent_spark.stages.promotion import rollback

    with call.running() as run:
        run.stage(rollback)
        bring_up_to_date(run)


@review.command("export")
@takes(lake_options)
def export_review(
    call: Call,
    output: Annotated[Path, Option(help="An .xlsx or .csv file.", show_default=False)],
    queue: Annotated[
        bool, Option("--queue", help="The least confident posts, in place of a random audit sample.")
    ] = False,
    size: Annotated[int, Option(min=1, max=20_000)] = 400,
    year: Annotated[int | None, Option(help="Only this year's posts.")] = None,
) -> None:
    """Write posts for a person to label."""
    from medsent_spark.readers.labelled import AUDIT, QUEUE
    from medsent_spark.stages.review import export_review

    with call.running() as run:
        run.stage(export_review, output, QUEUE if queue else AUDIT, size, year)


@review.command("import")
@takes(lake_options)
def import_review(call: Call, files: Inputs) -> None:
    """Take in the labels. The next `measure` uses those of the audit."""
    from medsent_spark.stages.review import import_review

    with call.running() as run:
        run.stage(import_review, files)


COMMANDS = [status, doctor, export, erase, maintain, jars]
