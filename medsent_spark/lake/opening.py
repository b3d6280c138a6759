"""Ties a lake to the author key and time zone that it was made with."""

import hashlib
from pathlib import Path

from medsent_spark.author_key import author_key, key_file
from medsent_spark.errors import MedsentError
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import POSTS
from medsent_spark.settings import Settings

WAS_FORMAT_1 = "medsent.was_format_1"


def was_format_1(lake: Lake) -> bool:
    """Whether the lake may hold posts and erasures under the ids that format 1 gave."""
    return WAS_FORMAT_1 in lake.create(POSTS).metadata().configuration


def open_posts(lake: Lake, settings: Settings) -> bytes:
    """Make the posts table or check that these settings fit it, and give the author key.

    With another key or time zone, the same records would become other posts.
    """
    if (
        settings.author_key is None
        and lake.is_local
        and key_file(settings).resolve().is_relative_to(Path(lake.root).resolve())
    ):
        raise MedsentError("The author key must be kept outside the lake. Set ingest.author_key_file to another place.")
    key = author_key(settings, may_create=lake.delta(POSTS) is None)
    wanted = {
        "medsent.author_key": hashlib.sha256(b"fingerprint" + key).hexdigest()[:16],
        "medsent.time_zone": settings.time_zone,
    }
    stored = lake.create(POSTS, wanted).metadata().configuration
    if stored["medsent.author_key"] != wanted["medsent.author_key"]:
        raise MedsentError(
            f"The author key differs from the one this lake was made with. Restore {key_file(settings)}, "
            "or set MEDSENT_AUTHOR_KEY to the original."
        )
    if stored["medsent.time_zone"] != settings.time_zone:
        raise MedsentError(f"This lake's days are those of {stored['medsent.time_zone']}. Set time_zone to that.")
    return key
