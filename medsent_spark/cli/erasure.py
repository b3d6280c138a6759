"""The `erase` command, which takes posts out of the lake and of everything made from it that it can reach."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from medsent_spark.cli.options import Call, lake_options, takes
from medsent_spark.errors import MedsentError

if TYPE_CHECKING:
    from medsent_spark.lake.runs import Run


@takes(lake_options)
def erase(
    call: Call,
    post: Annotated[list[str] | None, Option(help="A post's id.")] = None,
    author: Annotated[list[str] | None, Option(help="A user id or nickname.")] = None,
) -> None:
    """Remove posts from the lake, its history, the warehouse and the report, for good."""
    from medsent_spark.stages import maintain, measure, publish, report, score, topics
    from medsent_spark.stages.erase import erase

    if not post and not author:
        raise MedsentError("Name what to erase with --post ID or --author NAME.")
    with call.running() as run:
        result = run.stage(erase, post or [], author or [])
        try:
            for stage in (score.score, topics.topics, measure.measure):
                run.stage(stage)
            failures = []
            for stage in (report.report, publish.publish):  # one that is down is no reason to pass the other over
                try:
                    run.stage(stage)
                except MedsentError as failure:
                    failures.append(str(failure))
            unreached = _refresh_earlier_copies(run)
        finally:
            run.stage(maintain.vacuum, 0)
        notes = (
            [f"These were written earlier, and may still hold the text: {', '.join(unreached)}."] if unreached else []
        )
        if failures:
            raise MedsentError(
                "\n".join(
                    [
                        f"{result['posts']:,} posts are erased from the lake, but not yet from all its outputs.",
                        *failures,
                        *notes,
                        "Run the same command again when that is mended.",
                    ]
                )
            )
        run.summary["erase"]["notes"] += notes


def _refresh_earlier_copies(run: "Run") -> list[str]:
    """Rewrite the reports and the warehouse.db that other settings left behind. Gives what cannot be rewritten."""
    from medsent_spark.lake.runs import places_written
    from medsent_spark.settings import Report, Warehouse
    from medsent_spark.stages.publish import EMBEDDED, publish
    from medsent_spark.stages.report import language_of, report

    lake, settings, places = run.lake, run.settings, places_written(run.lake)
    reached = {run.summary.get("publish", {}).get("warehouse")}
    if settings.warehouse.url and lake.filesystem.exists(lake.path(EMBEDDED)):
        publish(lake, settings.model_copy(update={"warehouse": Warehouse()}))
    unreached = {name for name in places["warehouse"] - reached if not name.endswith(f"/{EMBEDDED}")} | places["output"]
    # A report that lies in another lake is that of a copy, which has its own erasures.
    others = {path for path in places["report"] if not _is_in_another_lake(path, lake.root)}
    for path in others | {lake.path("report.html")}:
        try:
            if language := language_of(path):
                report(lake, settings.model_copy(update={"report": Report(path=path, language=language)}))
        except (MedsentError, OSError):
            unreached.add(path)
    return sorted(unreached)


def _is_in_another_lake(path: str, root: str) -> bool:
    import fsspec

    files, inside = fsspec.url_to_fs(path)
    return path.rpartition("/")[0] != root and files.exists(f"{inside.rpartition('/')[0]}/posts/_delta_log")
