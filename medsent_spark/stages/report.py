"""The figures to one HTML file."""

import re
from pathlib import Path
from typing import Any

import fsspec

from medsent_spark.lake.figures import figures_stamp, read_figures
from medsent_spark.lake.lake import Lake
from medsent_spark.settings import Settings
from medsent_spark.warehouse.files import replacing


def report(lake: Lake, settings: Settings) -> dict[str, Any]:
    path = settings.report.path or lake.path("report.html")
    # The page's first line says what it shows, so that a night with nothing new does not draw it again.
    first_line = f"<!doctype html><!-- {figures_stamp(lake)} {settings.report.language} -->\n".encode()
    files, inside = fsspec.url_to_fs(path, use_listings_cache=False)
    if files.isfile(inside) and files.head(inside, len(first_line)) == first_line:
        return {"changed": False, "report": path}

    from medsent_spark.report.opinion import opinion_page

    page = first_line + opinion_page(read_figures(lake), settings.report.language).encode()
    if "://" in path:
        files.pipe_file(inside, page)
    else:
        with replacing(Path(inside)) as draft:
            draft.write_bytes(page)
    return {"changed": True, "report": path}


def language_of(path: str) -> Any:
    """The language of the report at a path, or None if there is no report of ours."""
    files, inside = fsspec.url_to_fs(path, use_listings_cache=False)
    first_line = files.isfile(inside) and re.match(rb"<!doctype html><!-- \w+ (zh|en) -->", files.head(inside, 64))
    return first_line[1].decode() if first_line else None
