"""Kind, aspects and the serious flag: from labelled files, through training, to each interface."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from medsent_spark import load_model
from medsent_spark.sentiment.bundle import Bundle, Calibration
from medsent_spark.sentiment.codebook import ASPECTS, HEADS, OFF_TOPIC, VOICE
from medsent_spark.sentiment.heads import HEAD_COLUMNS, head_columns
from medsent_spark.sentiment.model import Model
from medsent_spark.text.settings import TextSettings
from medsent_spark.training.evaluate import judged
from medsent_spark.training.examples import Examples
from medsent_spark.training.head_metrics import head_summary
from shipped_model.sources import own_invented
from tests.conftest import medsent, table
from tests.invented import reviews
from tests.test_training import SMALL, tiny_bert  # noqa: F401

PLACES = ("内科", "外科", "眼科", "儿科", "骨科", "牙科", "产科", "皮肤科", "急诊", "中医科")
STORIES = {
    "{}医生很耐心{}": {"label": "positive", "kind": "experience", "attitude": "positive"},
    "{}护士太凶了{}": {"label": "negative", "kind": "experience", "attitude": "negative"},
    "{}收费太贵{}": {"label": "negative", "kind": "experience", "cost": "negative"},
    "{}打错针导致休克{}": {"label": "negative", "kind": "experience", "serious": "harm"},
    "{}发布通知{}": {"label": "neutral", "kind": "news"},
}


def stories(columns=("label", "kind", "attitude", "cost", "serious")):
    rows = [
        {"text": story.format(place, ending), **labels}
        for place in PLACES
        for ending in ("", "。", "啊", "，今天", "，就在昨天", "，上午")
        for story, labels in STORIES.items()
    ]
    return pd.DataFrame(rows)[["text", *columns]]


def saved(rows, path):
    rows.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("text", "kind", "label", "aspects", "serious"),
    [
        ("护士很亲切，但是病房又脏又吵", "experience", None, {"attitude": "positive", "environment": "negative"}, None),
        pytest.param(
            "医生态度很好，就是排队等了三个小时", "experience", None, {"attitude": "positive", "waiting": "negative"}, None,
            marks=pytest.mark.xfail(strict=True, reason="the verdict on the whole text colours the aspect that is praised"),
        ),
        ("左腿骨折，医生给右腿做了手术", "experience", "negative", {"effect": "negative"}, "harm"),
        ("向所有一线医护人员致敬，你们辛苦了", "opinion", "positive", {"workforce": "positive"}, None),
        ("【市医保局：下月起门诊慢病可异地直接结算】记者今日从发布会获悉", "news", "neutral", {"insurance": "neutral"}, None),
        ("祛斑套餐限时五折，私信预约到店有礼", "advert", None, {}, None),
        ("周末和朋友去爬山，风景真好", "unrelated", "positive", {}, None),
    ],
)  # fmt: skip
def test_the_shipped_model_gives_every_output(model, text, kind, label, aspects, serious):
    (row,) = model.predict([text]).to_pylist()
    assert (row["kind"], dict(row["aspect_labels"]), row["serious"]) == (kind, aspects, serious)
    assert label in (None, row["label"])


def test_an_unscored_text_has_no_outputs(model):
    assert (
        model.predict([None, "。。。"]).select(HEAD_COLUMNS.names).to_pylist()
        == [dict.fromkeys(HEAD_COLUMNS.names)] * 2
    )


@given(st.integers(0, 999), st.floats(0.05, 0.95))
def test_any_logits_give_answers_that_the_codebook_allows(seed, threshold):
    random, heads = np.random.default_rng(seed), dict.fromkeys(HEADS, Calibration(1.5, threshold))
    bundle = Bundle("ac-bilstm", [], None, TextSettings(), {}, [], {}, heads=heads)
    logits, skipped = random.normal(0, 30 ** random.random(), (50, bundle.logit_count)), random.random(50) < 0.1
    for row, own, is_skipped in zip(
        pa.table(head_columns(bundle, logits, skipped)).to_pylist(), logits, skipped, strict=True
    ):
        if is_skipped:
            assert set(row.values()) == {None}
            continue
        odds = {name: np.exp(own[columns] / 1.5) for name, columns in bundle.logit_columns.items()}
        assert row["p_voice"] == pytest.approx(odds["kind"][3:].sum() / odds["kind"].sum(), abs=1e-5)
        assert (row["kind"] in VOICE) == (row["p_voice"] >= threshold)
        assert bool(row["serious"]) == (row["p_serious"] >= threshold and row["kind"] in VOICE)
        found = {
            name: HEADS[name].present[odds[name][1:].argmax()]
            for name in ASPECTS
            if 1 - odds[name][0] / odds[name].sum() >= threshold
        }
        assert dict(row["aspect_labels"]) == ({} if row["kind"] in OFF_TOPIC else found)


def test_the_udf_and_the_lake_give_what_predict_gives(model, spark, sample_lake):
    from medsent_spark.udfs import sentiment_udf

    texts = [*stories().text[:10], None, "。"]
    rows = spark.createDataFrame(enumerate(texts), "row int, text string").select(
        "row", sentiment_udf("text").alias("s")
    )
    in_spark = [row.asDict() for row in rows.orderBy("row").select("s.*").select(HEAD_COLUMNS.names).collect()]
    assert in_spark == model.predict(texts).select(HEAD_COLUMNS.names).to_pylist(maps_as_pydicts="strict")
    stored = table(sample_lake, "scores").merge(table(sample_lake, "posts"), on="post_id").head(300)
    wanted = model.predict(stored.text).select(HEAD_COLUMNS.names).to_pandas()
    pd.testing.assert_frame_equal(stored[HEAD_COLUMNS.names], wanted)
    assert stored.aspect_labels.map(len).sum() > 100


@pytest.mark.parametrize("architecture", ["ac-bilstm", "bilstm", "svm", "bert"])
def test_every_output_is_learned_and_judged(architecture, tiny_bert, tmp_path):  # noqa: F811
    file, options = saved(stories(), tmp_path / "a.csv"), ["--architecture", architecture, "--pretrained", tiny_bert]
    learned = medsent("train", file, "--output", tmp_path / "model", "--epochs", 8, *options, *SMALL)
    assert learned["outputs"] == ["label", "kind", "attitude", "cost", "serious"]
    found = medsent("evaluate", file, "--model", tmp_path / "model")
    figures = (
        found["accuracy"],
        found["kind"]["accuracy"],
        found["aspects"]["macro_f1"],
        found["serious"]["flagged"]["f1"],
    )
    assert min(figures) > 0.85 and found["aspects"]["polarity_accuracy"] > 0.85


@pytest.mark.parametrize("columns", [["kind"], ["cost", "attitude"], ["serious"]])
def test_any_subset_of_the_columns_will_do(columns, tmp_path):
    file = saved(stories(columns), tmp_path / "a.csv")
    assert set(medsent("train", file, "--output", tmp_path / "model", *SMALL)["outputs"]) == set(columns)
    answers = load_model(tmp_path / "model").predict(["内科打错针导致休克", "内科收费太贵"]).to_pylist()
    learned = {"kind": ["experience"] * 2, "cost": [[], [("cost", "negative")]], "serious": ["harm", None]}[columns[0]]
    assert [row[{"cost": "aspect_labels"}.get(columns[0], columns[0])] for row in answers] == learned
    assert [row["label"] for row in answers] == [None, None]
    assert "accuracy" not in medsent("evaluate", file)


def test_compare_ranks_on_heads_when_there_is_no_label(tmp_path, browser):
    file, page = saved(stories(["kind", "cost"]), tmp_path / "a.csv"), tmp_path / "page.html"
    found = medsent("compare", file, "--architecture", "lstm,svm", "--folds", 2, "--epochs", 1, "--output", page)
    assert found["methods"][0]["aspects_macro_f1"] > 0.9
    assert "Aspects, macro-F1" in browser(page).inner_text("body")


def test_files_with_different_columns_are_learned_together(tmp_path):
    files = [saved(stories([name]), tmp_path / f"{name}.csv") for name in ("label", "kind")]
    medsent("train", *files, "--architecture", "svm", "--output", tmp_path / "model")
    row = load_model(tmp_path / "model").predict(["眼科发布通知"]).to_pylist()[0]
    assert (row["label"], row["kind"], row["aspect_labels"]) == ("neutral", "news", None)


def test_labels_are_read_as_people_type_them(tmp_path):
    clean = stories()
    typed = clean.replace({"cost": {"negative": " - "}, "attitude": {"negative": "负面", "positive": "+"}})
    typed = typed.assign(kind=typed.kind.str.upper()).rename(columns={"cost": "医疗费用", "serious": "Serious"})
    typed = pd.concat([typed, pd.DataFrame({"text": ["还没有人标注的一条：收费太贵"]})])
    assert medsent("evaluate", saved(typed, tmp_path / "typed.csv")) == medsent(
        "evaluate", saved(clean, tmp_path / "a.csv")
    )


def test_a_column_that_only_shares_a_name_is_not_learned(tmp_path, capsys):
    rows = reviews(30)
    rows = rows.assign(cost=range(len(rows)), kind="门诊", effect="很满意", waiting=0)
    learned = medsent("train", saved(rows, tmp_path / "a.csv"), "--architecture", "svm", "--output", tmp_path / "model")
    assert learned["outputs"] == ["label"]
    assert "cost, effect, kind" in capsys.readouterr().err


def test_a_mistyped_class_is_named_with_its_line(tmp_path):
    rows = stories()
    rows.loc[3, "kind"] = "experiance"
    with pytest.raises(SystemExit, match=r"line 5: kind is 'experiance'\. Write one of news, "):
        medsent("evaluate", saved(rows, tmp_path / "a.csv"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_what_predict_wrote_is_read_back_as_labels(suffix, tmp_path):
    medsent("predict", saved(stories([]), tmp_path / "a.csv"), "--output", output := tmp_path / f"out.{suffix}")
    found = medsent("evaluate", output)
    assert (found["kind"]["accuracy"], found["aspects"]["macro_f1"], found["aspects"]["polarity_accuracy"]) == (1, 1, 1)
    if suffix == "jsonl":
        assert json.loads(output.read_text("utf-8").splitlines()[0])["aspect_labels"] == {"attitude": "positive"}


def test_adapting_on_sentiment_alone_keeps_the_other_outputs(model, review_file, tmp_path):
    medsent("train", review_file, "--from", "shipped", "--output", tmp_path)
    adapted, texts = load_model(tmp_path), own_invented().text[::5]
    before, after = (each.predict(texts).to_pandas() for each in (model, adapted))
    assert adapted.bundle.heads == model.bundle.heads and not np.allclose(before.score, after.score)
    assert (before.kind == after.kind).mean() > 0.97
    assert (before.aspect_labels == after.aspect_labels).mean() > 0.88
    assert np.abs(before.p_serious - after.p_serious).mean() < 0.02


def test_adapting_adds_heads_to_a_network_that_had_none(tmp_path):
    medsent("train", saved(stories(["label"]), tmp_path / "a.csv"), "--output", tmp_path / "first", *SMALL)
    file, fast = saved(stories(["kind"]), tmp_path / "b.csv"), "--set=train.recipe.learning_rate=0.01"
    medsent("train", file, "--from", tmp_path / "first", "--output", tmp_path / "second", fast)
    found = medsent("evaluate", saved(stories(["label", "kind"]), tmp_path / "c.csv"), "--model", tmp_path / "second")
    assert min(found["accuracy"], found["kind"]["accuracy"]) > 0.95


def test_a_threshold_is_part_of_the_model_and_its_version(model, tmp_path):
    replace(model.bundle, heads=model.bundle.heads | {"cost": Calibration(threshold=1.1)}).write(tmp_path)
    strict = load_model(tmp_path)
    assert strict.version != model.version
    assert ["cost" in dict(each.predict(["检查费太贵了"])["aspect_labels"][0].as_py()) for each in (model, strict)] == [
        True,
        False,
    ]


def test_the_aspect_figures_agree_with_scikit_learn(model):
    rows = own_invented()[::7]
    heads = {name: rows[name].fillna("none").tolist() for name in ASPECTS}
    lenient = Model(replace(model.bundle, heads=dict.fromkeys(HEADS, Calibration(threshold=0.05))))
    found = head_summary(judged(lenient, Examples.of(rows.text, [""] * len(rows), heads=heads)).heads)["aspects"]
    given = [
        [name in dict(each or ()) for name in ASPECTS]
        for each in lenient.predict(rows.text)["aspect_labels"].to_pylist()
    ]
    assert found["macro_f1"] == pytest.approx(f1_score(rows[list(ASPECTS)].notna(), given, average="macro"))
    assert found["macro_f1_interval"][0] < found["macro_f1"] < found["macro_f1_interval"][1]
