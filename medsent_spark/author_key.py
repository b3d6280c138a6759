"""The secret under which authors are hashed. It is made once, and kept outside the lake."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from medsent_spark.errors import MedsentError
from medsent_spark.settings import Settings

_SHORTEST = 16


def author_key(settings: Settings, may_create: bool = True) -> bytes:
    file = key_file(settings)
    if settings.author_key is None and not file.exists():
        if not may_create:
            raise MedsentError(f"This lake's author key is not at {file}. Copy it there, or set MEDSENT_AUTHOR_KEY.")
        _create(file)
    secret = (settings.author_key.get_secret_value() if settings.author_key else file.read_text("utf-8")).strip()
    if len(secret) < _SHORTEST:
        raise MedsentError(f"The author key must have at least {_SHORTEST} characters.")
    return hashlib.sha256(secret.encode()).digest()


def key_file(settings: Settings) -> Path:
    return (settings.ingest.author_key_file or user_config_path("medsent") / "author.key").expanduser()


def _create(file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    # Linked into place, so that of two first runs both end up with the same key. Only its owner can read it.
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        draft.write(secrets.token_hex(32))
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, file)
