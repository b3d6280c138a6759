"""`posts` to `post_topics`, fitting a year's model when it needs one."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from medsent_spark.errors import MedsentError
from medsent_spark.lake.changes import PostsState, write_derived
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import POST_TOPICS, POSTS, TOPIC_MODELS, TOPIC_NAMES
from medsent_spark.lake.topic_store import Row, Year, latest_rows, serving, year_key, year_of
from medsent_spark.settings import Settings, Topics
from medsent_spark.topics.plan import FitSettings, has_outgrown


@dataclass(frozen=True)
class Refit:
    """A deliberate refit, in the collection of the settings."""

    years: Collection[int] = ()
    open_year: bool = False
    every_year: bool = False

    def __bool__(self) -> bool:
        return bool(self.years or self.open_year or self.every_year)


def topics(lake: Lake, settings: Settings, refit: Refit | None = None) -> dict[str, Any]:
    """Assign the new posts. Old ones are assigned again only if their year's model has changed."""
    lake.require()
    batch, state, rows = PostsState.of(lake).batch, lake.state(POST_TOPICS), latest_rows(lake)
    watermark, assigned_by = state.get("batch", 0), state.get("models", {})
    is_current = (
        assigned_by == _versions(rows, map(year_of, assigned_by))
        and state.get("min_posts") == settings.topics.min_posts
    )
    if not batch or (watermark == batch and is_current and not refit):
        return {"posts": 0, "fitted": [], "notes": []}

    from pyspark.sql import functions as F

    from medsent_spark.lake import topic_jobs

    posts = lake.read(POSTS)
    sizes = {
        (name, year): count
        for name, year, count in topic_jobs.eligible(posts).groupBy("collection", "year").count().collect()
    }
    fitted = {}
    if plans := _plans(sizes, rows, settings, refit or Refit()):
        options = settings.topics
        fit_settings = FitSettings(options.count, tuple(options.stop_words))
        fitted = topic_jobs.fitted_rows(posts, plans, fit_settings, options.sample, options.min_posts)
        rows |= _store(lake, fitted, rows, sizes, options)
    versions = _versions(rows, sizes)
    remodelled = [year_of(key) for key in versions if assigned_by.get(key, versions[key]) != versions[key]]
    due = posts.where((F.col("batch") > watermark) | topic_jobs.in_years(remodelled))
    assigned = topic_jobs.assigned(due, {year: serving(rows, year) for year in sizes})
    state = {"batch": batch, "models": versions, "min_posts": settings.topics.min_posts}
    written = write_derived(
        lake, POST_TOPICS, assigned, state, 0 if remodelled else watermark, lake.is_empty(POST_TOPICS)
    )
    return {"posts": written, "fitted": sorted(map(year_key, fitted)), "notes": _notes(sizes, rows, settings.topics)}


def name_topic(lake: Lake, collection: str, year: int, topic_id: int, name: str) -> None:
    """The name stays with the topic through refits. An empty name brings the default back."""
    row = serving(latest_rows(lake), (collection, year))
    if row is None or topic_id not in row["topic_ids"]:
        raise MedsentError(f"{year} has no topic {topic_id} in the collection {collection!r}. See the topics table.")
    key = {"collection": collection, "year": year, "topic_id": topic_id}
    others = [named for named in lake.records(TOPIC_NAMES) if not key.items() <= named.items()]
    lake.put(TOPIC_NAMES, [*others, *([key | {"name": name}] if name else [])])


def _plans(
    sizes: Mapping[Year, int], rows: Mapping[Year, Row], settings: Settings, refit: Refit
) -> dict[Year, tuple[Row | None, bool]]:
    options, plans = settings.topics, {}
    if missing := set(refit.years) - {year for collection, year in sizes if collection == settings.collection}:
        raise MedsentError(f"The collection {settings.collection!r} has no posts in {min(missing)} to refit.")
    for year, size in sorted(sizes.items(), key=lambda item: (-item[1], item[0])):
        own, is_open = rows.get(year), _is_open(year, sizes)
        is_asked = year[0] == settings.collection and (
            refit.every_year or year[1] in refit.years or (refit.open_year and is_open)
        )
        has_grown = own is not None and is_open and has_outgrown(size, own["year_posts"], options.refit_growth)
        if size >= options.min_posts and (own is None or is_asked or has_grown):
            # Another number of topics cannot start from the old model, but those that persist keep their ids.
            plans[year] = (serving(rows, year), own is not None and own["settings"] == str(options.count))
    return plans


def _is_open(year: Year, sizes: Mapping[Year, int]) -> bool:
    """A year closes when a later one has posts."""
    return year == max(other for other in sizes if other[0] == year[0])


def _store(
    lake: Lake, fitted: Mapping[Year, Row], rows: Mapping[Year, Row], sizes: Mapping[Year, int], options: Topics
) -> dict[Year, Row]:
    stored = {
        year: fields
        | {"collection": year[0], "year": year[1], "year_posts": sizes[year], "settings": str(options.count)}
        | {"revision": rows[year]["revision"] + 1 if year in rows else 1}
        for year, fields in fitted.items()
    }
    if stored:
        lake.put(TOPIC_MODELS, list(stored.values()), append=True)
    return stored


def _versions(rows: Mapping[Year, Row], years: Iterable[Year]) -> dict[str, str]:
    return {year_key(year): row["topic_model"] if (row := serving(rows, year)) else "" for year in years}


def _notes(sizes: Mapping[Year, int], rows: Mapping[Year, Row], options: Topics) -> list[str]:
    notes = []
    for year, size in sorted(sizes.items()):
        row, name = serving(rows, year), year_key(year).removeprefix("default/")
        if year not in rows:
            outcome = f"it borrows those of {row['year']}" if row else "it has none"
            notes.append(f"{name} is too thin for topics of its own ({size:,} posts), so {outcome}.")
        elif row and not _is_open(year, sizes) and has_outgrown(size, row["year_posts"], options.refit_growth):
            notes.append(
                f"{name} is closed, but has grown from {row['year_posts']:,} posts to {size:,}. "
                f"Consider `topics --refit {year[1]}`."
            )
    return notes
