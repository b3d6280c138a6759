"""Every table of a lake: its name, its key and its columns. docs/tables.md says what the columns mean."""

from dataclasses import dataclass

import pyarrow as pa

FORMAT = 2

_TYPES = {
    "text": pa.string(),
    "int": pa.int32(),
    "long": pa.int64(),
    "real": pa.float64(),
    "flag": pa.bool_(),
    "date": pa.date32(),
    "time": pa.timestamp("us", "UTC"),
    "bytes": pa.binary(),
    "texts": pa.list_(pa.string()),
    "ints": pa.list_(pa.int32()),
    "longs": pa.list_(pa.int64()),
    "reals": pa.list_(pa.float64()),
    "labels": pa.map_(pa.string(), pa.string()),
    "aspects": pa.list_(pa.struct([("aspect", pa.string()), ("score", pa.float64())])),
}
# Delta keeps each file's least and greatest values in its log, past any vacuum: never those of a text.
_WITH_STATISTICS = ("batch", "first_batch", "year", "day")


def schema_of(columns: str) -> pa.Schema:
    """From `name:type` words. The type is text unless given."""
    return pa.schema(
        (name, _TYPES[kind or "text"]) for name, _, kind in (column.partition(":") for column in columns.split())
    )


@dataclass(frozen=True)
class Table:
    name: str
    key: tuple[str, ...]
    schema: pa.Schema

    @property
    def properties(self) -> dict[str, str]:
        counted = [name for name in _WITH_STATISTICS if name in self.schema.names]
        statistics = {"delta.dataSkippingStatsColumns": ",".join(counted)} if counted else {}
        return {"medsent.format": str(FORMAT), "delta.dataSkippingNumIndexedCols": "0", **statistics}


def _table(name: str, key: str, columns: str) -> Table:
    return Table(name, tuple(schema_of(key).names), schema_of(f"{key} {columns}"))


# One row a post. `batch` is the ingest that last changed the post, and `first_batch` the one that brought it.
_OF_A_POST = "text_hash year:int batch:long first_batch:long"
POSTS = _table(
    "posts",
    "collection post_id",
    f"""source text created_at:time day:date date_precision:int is_cut_short:flag is_bare_repost:flag excluded
    author_hash nickname_hash stars:real hospital department doctor region keyword tokens tokenizer_version
    source_file source_line:long {_OF_A_POST} likes:long reposts:long comments:long hashtags:texts
    former_nickname_hashes:texts record_number aliases:texts series version:long superseded:longs""",
)
SCORES = _table(
    "scores",
    "collection post_id model_version",
    f"""label score:real sentiment p_negative:real p_neutral:real p_positive:real confidence:real reason
    truncated:flag unknown_share:real aspects:aspects tokenizer_version {_OF_A_POST}
    kind p_voice:real aspect_labels:labels serious p_serious:real""",
)
POST_TOPICS = _table(
    "post_topics",
    "collection post_id",
    f"topic_id:int probability:real reason topic_model tokenizer_version {_OF_A_POST}",
)

# Accounts.
REJECTED = _table("rejected", "collection source_file line:long", "reason digest batch:long")
FILES = _table(
    "files",
    "collection path batch:long",
    """status read:long new:long updated:long duplicate:long rejected:long undated:long note layout encoding
    size:long modified digest options window header:texts first_line:long resume_line:long revision:int
    hints_used:texts hints_lacked:texts id_fault counts_repeats:flag watermark unfinished_post series
    landmarks:longs first_lines:longs author_hash nickname_hash""",
)
RUNS = _table("runs", "run_id", "command started_at:time seconds:real succeeded:flag error version summary settings")
ERASED = _table("erased", "digest", "erased_at:time")
MODELS = _table("models", "position:int", "model_version architecture promoted_at:time")
LABELS = _table("labels", "collection post_id kind", "label truth:real text_hash drawn_at_batch:long")

# Topics.
TOPIC_MODELS = _table(
    "topic_models",
    "collection year:int revision:int",
    """topic_model words:texts counts:bytes topic_ids:ints last_id:int sample_posts:long year_posts:long settings
    example_topics:ints example_post_ids:texts example_texts:texts""",
)
TOPIC_NAMES = _table("topic_names", "collection year:int topic_id:int", "name")
TOPICS = _table(
    "topics",
    "collection year:int topic_id:int",
    """name keywords:texts weights:reals example_post_ids:texts example_texts:texts topic_model fitted_year:int
    previous_year:int previous_topic_id:int similarity:real is_new:flag has_ended:flag""",
)

# Figures. Each has its numerators and denominators, so that rolling it up is right.
TALLIES = _table(
    "tallies",
    "collection first_batch:long day:date source dimension value",
    """posts:long scored:long negative:long neutral:long positive:long score_sum:long p_negative_sum:long
    p_neutral_sum:long p_positive_sum:long unknown_sum:long far_down_sum:long down_sum:long up_sum:long
    far_up_sum:long""",
)
_SENTIMENT = """posts:long scored:long negative:long neutral:long positive:long score_sum:real satisfaction:real
    positive_share:real negative_share:real is_thin:flag model_version"""
_ADJUSTED = "satisfaction_adjusted:real satisfaction_low:real satisfaction_high:real adjustment is_partial:flag"
TOPIC_OPINION = _table(
    "topic_opinion",
    "collection year:int topic_id:int",
    f"""name attention:real quadrant:int {_SENTIMENT} {_ADJUSTED} year_posts:long year_posts_with_topic:long
    attention_split:real satisfaction_split:real""",
)
YEARLY_SENTIMENT = _table(
    "yearly_sentiment",
    "collection year:int",
    f"{_SENTIMENT} {_ADJUSTED} posts_with_topic:long topics:int first_day:date last_day:date",
)
MONTHLY_SENTIMENT = _table("monthly_sentiment", "collection month:date", f"year:int {_SENTIMENT}")
DAILY_SENTIMENT = _table("daily_sentiment", "collection day:date", f"year:int {_SENTIMENT}")
ATTRIBUTE_SENTIMENT = _table("attribute_sentiment", "collection month:date attribute value", f"year:int {_SENTIMENT}")
ASPECT_SENTIMENT = _table("aspect_sentiment", "collection month:date aspect", f"year:int {_SENTIMENT}")
LEFT_OUT = _table("left_out", "collection month:date reason", "year:int posts:long")
FORECAST = _table(
    "forecast",
    "collection series period:date",
    "grain forecast:real low:real high:real method backtest_error:real naive_error:real model_version",
)
ALERTS = _table(
    "alerts",
    "collection day:date kind topic_id:int",
    """posts:long share:real baseline:real p_value:real words:texts example_post_ids:texts example_texts:texts
    model_version""",
)

FIGURES = (
    YEARLY_SENTIMENT,
    MONTHLY_SENTIMENT,
    DAILY_SENTIMENT,
    ATTRIBUTE_SENTIMENT,
    ASPECT_SENTIMENT,
    LEFT_OUT,
    FORECAST,
    ALERTS,
    TOPICS,
    TOPIC_OPINION,
)
ALL = (
    POSTS,
    SCORES,
    POST_TOPICS,
    REJECTED,
    FILES,
    RUNS,
    ERASED,
    MODELS,
    LABELS,
    TOPIC_MODELS,
    TOPIC_NAMES,
    TALLIES,
    *FIGURES,
)
