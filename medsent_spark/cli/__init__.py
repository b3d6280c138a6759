"""The `medsent` command. Each command imports what it needs when it runs, so `--help` answers at once."""

import io
import os
import sys
from collections.abc import Sequence

import typer

from medsent_spark.cli import files, learning, night, operations
from medsent_spark.errors import MedsentError

app = typer.Typer(
    help="Topic attention and emotional satisfaction from Weibo posts and doctor reviews.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which may be secrets
)
for panel, commands in {
    "The night": night.COMMANDS,
    "Files and models, without Spark": files.COMMANDS + learning.COMMANDS,
    "Operations": operations.COMMANDS,
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(operations.models, name="models", rich_help_panel="Operations")
app.add_typer(operations.review, name="review", rich_help_panel="Operations")


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # schedulers often run with no locale
    try:
        app(arguments, prog_name="medsent")
    except MedsentError as error:
        sys.exit(f"medsent: {error}")
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")) or os.environ.get("MEDSENT_DEBUG"):
            raise
        sys.exit(f"medsent: {_from_spark(str(error))}")


def _from_spark(trace: str) -> str:
    """Spark wraps a task's failure in pages of stack. The user needs the line that says what it was."""
    if "MedsentError: " in trace:
        return trace.split("MedsentError: ")[-1].partition("\n")[0]
    causes = [
        line.strip()
        for line in trace.splitlines()
        if ("Error" in line or "Exception" in line) and not line.startswith(("\t", " "))
    ]
    cause = (causes or [trace])[-1][:600]
    return f"Spark failed: {cause}\nSet MEDSENT_DEBUG=1 for the full trace, or try `medsent doctor`."
