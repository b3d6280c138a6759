"""The `topics` table: each year's topics with their names, keywords and links to the year before."""

from collections.abc import Iterable, Iterator, Mapping

from medsent_spark.lake.topic_store import Row, Year, model_of, serving
from medsent_spark.topics.describe import default_name
from medsent_spark.topics.lineage import successors


def topic_rows(models: Mapping[Year, Row], years: Iterable[Year], names: Iterable[Row]) -> list[Row]:
    given = {(row["collection"], row["year"], row["topic_id"]): row["name"] for row in names}
    served = [(year, row) for year in sorted(years) if (row := serving(models, year))]
    rows: list[Row] = []
    earlier: list[Row] = []
    for place, (year, model) in enumerate(served):
        before = served[place - 1] if place and served[place - 1][0][0] == year[0] else None
        links = successors(model_of(before[1]), model_of(model)) if before else {}
        for row in earlier if before else ():
            row["has_ended"] = row["topic_id"] not in {topic for topic, _ in links.values()}
        earlier = list(_described(year, model, given))
        for row in earlier:
            topic, similarity = links.get(row["topic_id"], (None, None))
            row |= {"previous_year": before and before[0][1], "previous_topic_id": topic, "similarity": similarity}
            row |= {"is_new": before is not None and topic is None, "has_ended": False}
        rows += earlier
    return rows


def _described(year: Year, row: Row, names: Mapping[tuple[str, int, int], str]) -> Iterator[Row]:
    is_own = row["year"] == year[1]
    for topic, keywords in zip(row["topic_ids"], model_of(row).keywords(), strict=True):
        examples = [place for place, own in enumerate(row["example_topics"]) if own == topic and is_own]
        yield {
            "collection": year[0],
            "year": year[1],
            "topic_id": topic,
            "name": names.get((*year, topic))
            or names.get((year[0], row["year"], topic))
            or default_name(list(keywords)),
            "keywords": list(keywords),
            "weights": list(keywords.values()),
            "example_post_ids": [row["example_post_ids"][place] for place in examples],
            "example_texts": [row["example_texts"][place] for place in examples],
            "topic_model": row["topic_model"],
            "fitted_year": row["year"],
        }
