"""Every setting, from a TOML file, MEDSENT_* variables and the command line. Later ones win."""

import hashlib
import re
import tomllib
from collections.abc import Mapping
from datetime import date, datetime
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from medsent_spark.errors import MedsentError
from medsent_spark.readers.database import Query
from medsent_spark.readers.options import ReadOptions
from medsent_spark.text.settings import Language, TextSettings

_DEFAULTS = tomllib.loads(Path(__file__).with_name("defaults.toml").read_text("utf-8"))


def _is_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
        if re.search(r"\(\?<?[=!]|\\[1-9uU]", pattern):
            raise re.error("look-arounds, back-references and \\u are not supported")
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    return pattern


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]


class Text(Section):
    language: Language = "zh"
    segmenter: Literal["rjieba", "jieba"] = "rjieba"
    dictionaries: list[Path] = []

    def resolved(self) -> TextSettings:
        """With the dictionaries read in, so that their words travel with the settings."""
        from medsent_spark.text.encoding import read_word_list

        words = {line.split()[0] for path in self.dictionaries for line in read_word_list(path)}
        return TextSettings(self.language, self.segmenter, tuple(sorted(words)))


class FileRule(Section):
    match: str = "*"  # a glob, against the whole path or the file's name
    columns: dict[str, str | int] = {}
    header: bool | None = None
    encoding: str | None = None
    day_first: bool | None = None
    crawl_date: datetime | date | None = None

    def applies_to(self, path: str) -> bool:
        return fnmatch(path, self.match) or fnmatch(path, f"*/{self.match}")

    @property
    def choices(self) -> dict[str, Any]:
        """The reading options that it sets, as JSON would hold them."""
        chosen = self.model_dump(mode="json", exclude={"match"}, exclude_none=True)
        return {name: found for name, found in chosen.items() if found != {}}


class DatabaseInput(Section):
    url: SecretStr | None = Field(default=None, exclude=True)
    table: str | None = None
    query: str | None = None
    rising: str | None = None  # a column whose value is higher in each new or changed row

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.table and self.query:
            raise ValueError("give a table or a query, not both")
        return self


class Ingest(Section):
    max_reject_share: float = Field(default=0.05, ge=0, le=1)
    author_key_file: Path | None = None
    files: list[FileRule] = []  # every rule that matches applies, in order
    every_file: FileRule = FileRule()  # and last this one, which the command line sets
    databases: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], DatabaseInput] = {}

    @property
    def queries(self) -> dict[str, Query]:
        """The databases that have all that it takes to read them."""
        return {
            name: Query(name, each.url.get_secret_value(), each.table, each.query, each.rising)
            for name, each in self.databases.items()
            if each.url and (each.table or each.query)
        }


class Relevance(Section):
    include: list[str] = []
    exclude: dict[str, list[str]]


class ModelChoice(Section):
    path: Path | None = None  # None: the lake's current model, or in a new lake the shipped one
    device: str = "auto"
    skip_repeats: bool = True  # score a text once when a batch holds it many times


class Topics(Section):
    count: Annotated[int, Field(ge=2, le=100)] | Literal["auto"] = 4
    min_posts: int = Field(default=100, ge=10)
    sample: int = Field(default=20_000, ge=100)
    refit_growth: float = Field(default=1.0, gt=0)
    stop_words: list[str] = []


class Opinion(Section):
    min_cell: int = Field(default=30, ge=1)
    aspects: dict[str, list[Annotated[str, AfterValidator(_is_pattern)]]]

    @property
    def aspects_digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.aspects.items())).encode()).hexdigest()[:12]


class Labels(Section):
    stars: tuple[float, float] | None = None  # ratings up to the first are negative, and from the second positive
    polarity: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}


class Warehouse(Section):
    url: SecretStr | None = Field(default=None, exclude=True)  # None: SQLite, at <lake>/warehouse.db
    schema_name: str | None = None
    posts: bool = False


class Report(Section):
    language: Literal["zh", "en"] = "zh"
    path: str | None = None  # None: <lake>/report.html


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MEDSENT_", env_nested_delimiter="__", extra="forbid")

    lake: str | None = None
    collection: str = Field(default="default", pattern=r"^[\w.-]{1,64}$")
    time_zone: str = "Asia/Shanghai"
    author_key: SecretStr | None = Field(default=None, exclude=True)
    summary_file: Path | None = None  # also gets the result as JSON, for a scheduler to read
    text: Text = Text()
    ingest: Ingest = Ingest()
    relevance: Relevance
    model: ModelChoice = ModelChoice()
    topics: Topics = Topics()
    opinion: Opinion
    warehouse: Warehouse = Warehouse()
    report: Report = Report()
    spark: dict[str, str | int | float | bool] = Field(default={}, exclude=True)  # may hold a storage secret
    labels: Labels = Labels()
    train: dict[str, Any] = {}  # the fields of a training plan

    def read_options(self, path: str) -> ReadOptions:
        return ReadOptions.of(merged(self.ruled_choices(path), self.ingest.every_file.choices), self.time_zone)

    def ruled_choices(self, path: str) -> dict[str, Any]:
        return merged(*(rule.choices for rule in self.ingest.files if rule.applies_to(path)))


def load_settings(file: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    try:
        from_file = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except (OSError, ValueError) as error:
        raise MedsentError(f"The settings file {file} cannot be read: {error}") from error
    try:
        return Settings(**merged(_DEFAULTS, from_file, EnvSettingsSource(Settings)(), overrides or {}))
    except ValidationError as error:
        raise MedsentError(explained(error, "settings")) from None


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, and anything else is replaced. None means not given."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                result[key] = merged(result[key] if isinstance(result.get(key), dict) else {}, value)
            elif value is not None:
                result[key] = value
    return result


def explained(error: ValidationError, what: str) -> str:
    """Without the values, one of which may be a secret."""
    problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
    return f"The {what} are not valid. {'; '.join(problems)}. See docs/settings.md."
