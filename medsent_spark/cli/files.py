"""Commands on one file, with no Spark."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from medsent_spark.cli import output as printing
from medsent_spark.cli.options import Call, model_options, reading_options, takes

File = Annotated[str, Argument(help="A path or URI.", show_default=False)]


@takes(reading_options)
def inspect(call: Call, file: File, rows: Annotated[int, Option(min=0, help="How many posts to show.")] = 5) -> None:
    """Show what ingest would make of a file."""
    from medsent_spark.author_key import author_key
    from medsent_spark.stages.ingest.inspection import inspection

    found = inspection(file, call.settings, author_key(call.settings), rows)

    def for_people(_: object) -> None:
        printing.show_fields({name: value for name, value in found.items() if name != "posts" and value != []})
        printing.show_table(
            ["post_id", "created_at", "text"],
            ([post["post_id"], post["created_at"], post["text"][:60]] for post in found["posts"]),
        )

    call.show(found, for_people)


@takes(model_options, reading_options)
def predict(
    call: Call,
    file: File,
    output: Annotated[Path, Option(help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.", show_default=False)],
    explain: Annotated[bool, Option("--explain", help="Add the words that carried each decision.")] = False,
) -> None:
    """Add a label, a score and the class probabilities to each row."""
    from collections import Counter

    from medsent_spark import load_model
    from medsent_spark.readers.rows import Rows
    from medsent_spark.sentiment.annotate import annotated
    from medsent_spark.warehouse.files import write_rows

    rows = Rows(file, call.settings.read_options)
    model, outcomes = load_model(call.settings.model.path, call.settings.model.device), Counter[str]()
    write_rows(output, (annotated(model, *batch, explain, outcomes) for batch in rows.batches(model.batch_rows)))
    call.show(
        {
            "rows": outcomes.total(),
            "outcomes": dict(outcomes.most_common()),
            "model_version": model.version,
            "output": str(output),
        }
    )


COMMANDS = [inspect, predict]
