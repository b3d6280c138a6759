"""The keyed hashes that stand for authors, and for what was erased."""

import functools
import hashlib
import re

from medsent_spark.text.numbers import is_personal_number

DISTINCTIVE_LENGTH = 8  # two people may well both write a shorter text

_MASKED_NAME = re.compile(r"\*\*|＊＊|^\w\*\w?$")
_PLACEHOLDER = re.compile(
    r"(?i)(?:匿名|热心|熱心|微信|手机)(?:用户|用戶|网友|網友|患者|市民|群众|人士|评价)?"
    r"|网友|患者|市民|群众|游客|佚名|保密|未知|不详|[无無]"
    r"|\w(?:先生|女士)|(?:该?用户|账号)已注销|已注销(?:用户)?"
    r"|momo|anonym(?:ous|o)|(?:a )?google user|guest|unknown"
    r"|null|none|nan|n/a|-+|0"
)


def keyed_hash(key: bytes, *parts: str) -> str:
    """Without the key, a guess at an author or a masked number cannot be checked against the hash."""
    digest = _keyed(key).copy()
    digest.update("\x1f".join(parts).encode("utf-8", "replace"))
    return digest.hexdigest()


@functools.lru_cache(maxsize=4)
def _keyed(key: bytes) -> hashlib.blake2b:
    return hashlib.blake2b(key=key, digest_size=12)


def is_shared_name(name: str) -> bool:
    """Whether many people go by this name: a placeholder such as 匿名用户, or a masked name such as 小***子."""
    return _PLACEHOLDER.fullmatch(name) is not None or (
        ("*" in name or "＊" in name) and bool(_MASKED_NAME.search(name))
    )


def author_hashes(key: bytes, author: str) -> list[str]:
    """The hashes under which an author may be stored. MediaCrawler writes a hash of its own in place of the id."""
    return [keyed_hash(key, author), keyed_hash(key, hashlib.sha256(author.encode()).hexdigest()[:16])]


def safe_id(key: bytes, stated: str) -> str:
    """A record's id, or a hash of it where it is someone's phone number or identity card's."""
    number = stated.removeprefix("comment-")
    return stated.replace(number, f"hashed-{keyed_hash(key, 'id', number)}") if is_personal_number(number) else stated


def post_digest(key: bytes, post_id: str) -> str:
    return keyed_hash(key, "post", post_id)


def text_digest(key: bytes, text_hash: str) -> str:
    """Knows an erased post that has no id of its own, after its record has been edited."""
    return keyed_hash(key, "text", text_hash)


def text_hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
