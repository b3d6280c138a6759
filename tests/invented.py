"""Invented posts and reviews. Run as a module, it writes the sample folder."""

import csv
import random
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from medsent_spark.opinion.adjustment import Cell
from medsent_spark.opinion.tallies import SENTIMENTS, TILTS, UNIT, tilted
from shipped_model.invented import expand, invented_sentences

GRAMMAR = tomllib.loads((Path(__file__).parent / "data" / "posts.toml").read_text("utf-8"))
SAMPLE = Path(__file__).parents[1] / "sample"
SEARCH_COLUMNS = "id,bid,user_id,用户昵称,微博正文,头条文章url,发布位置,艾特用户,话题,转发数,评论数,点赞数,发布时间,发布工具,微博图片url,微博视频url,retweet_id,ip".split(",")  # fmt: skip  # noqa: SIM905


def post_about(topic, chance, pleased=0.5):
    mood = "neutral" if chance.random() < 0.12 else "positive" if chance.random() < pleased else "negative"
    words = GRAMMAR["topics"][topic].split()
    return expand(GRAMMAR["parts"][mood], GRAMMAR["parts"] | {"word": " ".join(words + words[:3] * 2)}, chance)


def posts_about(topics, each, seed=0):
    chance = random.Random(seed)
    return [post_about(topic, chance) for topic in topics for _ in range(each)]


def reviews(each=150, seed=0):
    """A table of text and label, in two classes."""
    return invented_sentences({"negative": each, "positive": each}, seed).sample(frac=1, random_state=seed)


def write_csv(path, header, rows, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([*([header] if header else []), *rows])
    return path


def search_row(post_id, text, when, author="1001", **more):
    known = {"id": post_id, "user_id": author, "用户昵称": f"虚构网友{author}", "微博正文": text, "发布时间": when}
    return [(known | more).get(name, "") for name in SEARCH_COLUMNS]


def write_sample():
    chance = random.Random(0)
    for year, topics in GRAMMAR["years"].items():
        rows = []
        for topic, (count, pleased) in topics.items():
            for _ in range(count):
                text = f"{post_about(topic, chance, pleased)} {expand('{noise}', GRAMMAR['parts'], chance)}"
                when = datetime(int(year), 1, 1) + timedelta(minutes=chance.randrange(365 * 24 * 60))
                author, region = (chance.randrange(1000, 1400), chance.choice(["北京", "广东", "四川", "浙江", "湖北"]))
                rows.append(
                    search_row(f"9{year}{len(rows):010}1", text.strip(), f"{when:%Y-%m-%d %H:%M}", author, ip=region)
                )
        write_csv(SAMPLE / f"invented-{year}.csv", SEARCH_COLUMNS, sorted(rows, key=lambda row: row[12]))


def tally_of(probabilities):
    """The sums that Spark makes of posts with these probabilities of negative, neutral and positive."""
    fractions = {name: tilted(probabilities.T, odds) for name, odds in (TILTS | {"score": 1}).items()}
    fractions |= {f"p_{name}": column for name, column in zip(SENTIMENTS, probabilities.T, strict=True)}
    return {
        "scored": len(probabilities),
        **{f"{name}_sum": round(each.sum() * UNIT) for name, each in fractions.items()},
    }


def cell_of(probabilities):
    return Cell.of(pd.DataFrame([tally_of(probabilities)]))


if __name__ == "__main__":
    write_sample()
