import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics as reference

from medsent_spark import load_model
from medsent_spark.sentiment.shape import Shape
from medsent_spark.text.tagging import tag
from medsent_spark.training.aleim import select_features
from medsent_spark.training.evaluate import stratified_folds
from medsent_spark.training.examples import Examples
from medsent_spark.training.metrics import Predictions, calibration_error, paired_difference, summary
from medsent_spark.training.plan import AleimPlan, Plan
from medsent_spark.training.recipe import Recipe, VectorRecipe
from medsent_spark.training.svm import mutual_information
from medsent_spark.training.train import train
from tests.conftest import medsent
from tests.invented import reviews, write_csv

SMALL = [
    f"--set=train.recipe.{each}"
    for each in (
        "shape={embedding=24,first_lstm=16,second_lstm=8}",
        "vectors.epochs=3",
        "batch_size=16",
        "learning_rate=0.01",
    )
]
QUICK = Recipe(Shape(16, 8, 8, 8, 8), VectorRecipe(epochs=1), epochs=3)
needs_apertium = pytest.mark.skipif(not shutil.which("apertium-tagger"), reason="needs Apertium")


def examples(each=60):
    rows = reviews(each)
    return Examples.of(rows.text.tolist(), rows.label.tolist())


@pytest.fixture(scope="session")
def wordlists(tmp_path_factory):
    """Invented lists, in the shapes and encodings in which NTUSD and HowNet are distributed."""
    folder = tmp_path_factory.mktemp("wordlists")
    kind = "耐心 负责 专业 热情 细心 认真 友好 亲切 好 棒 满意 干净 方便 快 顺利 感谢 放心 不错 是 一般"
    unkind = "敷衍 冷漠 不耐烦 凶 傲慢 差 糟糕 差劲 烂 脏 乱 难 麻烦 慢 失望 生气 一般"
    (folder / "ntusd_positive.txt").write_text("\r\n".join(kind.split()), "utf-16")
    (folder / "负面评价词语.txt").write_text(
        "\r\n中文负面评价词语\t17\r\n\r\n" + " \r\n".join(unkind.split()), "gb18030"
    )
    (folder / "degree.txt").write_text(
        "中文程度级别词语\t3(个数)\n1. “极其|extreme”\t1\n非常\n4. “稍|-ish”\t1\n有点\n", "gb18030"
    )
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, review_file):
    import transformers

    folder, characters = tmp_path_factory.mktemp("bert"), sorted(set(review_file.read_text("utf-8")) - {"\n"})
    pieces = {piece: number for number, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters])}
    transformers.BertTokenizer(vocab=pieces).save_pretrained(folder)
    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "architecture",
    ["lstm", "bilstm", "cnn-lstm", "ac-bilstm", "svm", "bert", "lexicon", "aleim", "aleim-idf", "aleim-svm"],
)
def test_train_save_load_and_score_in_spark(architecture, review_file, wordlists, tiny_bert, spark, tmp_path):
    from medsent_spark.udfs import sentiment_udf

    medsent(
        "train",
        review_file,
        "--output",
        tmp_path,
        "--architecture",
        architecture,
        "--wordlists",
        wordlists,
        "--pretrained",
        tiny_bert,
        "--epochs",
        5,
        *SMALL,
    )
    assert {file.name for file in tmp_path.iterdir()} == {"bundle.json", "vocabulary.json", "weights.safetensors"}
    unseen, model = reviews(100, seed=1), load_model(tmp_path)
    if architecture == "lexicon":  # it can judge only the reviews that use its few words
        unseen = unseen[unseen.text.str.contains("|".join(model.bundle.vocabulary["polarity"]))]
    in_python = model.predict([*unseen.text, None]).to_pandas()
    # ALEIM ignores negation by design, and these reviews are full of it.
    assert (in_python.label[:-1] == unseen.label.to_numpy()).mean() > (0.5 if "aleim" in architecture else 0.65)
    texts = spark.createDataFrame(enumerate([*unseen.text, None]), "row int, text string").repartition(2)
    in_spark = (
        texts.select("row", sentiment_udf("text", tmp_path).alias("found"))
        .select("row", "found.*")
        .orderBy("row")
        .toPandas()
    )
    np.testing.assert_allclose(in_spark.score, in_python.score, atol=1e-3)


def test_a_seed_fixes_the_model_and_an_interrupted_run_resumes_to_the_same_one(tmp_path):
    plan, epochs = Plan(recipe=QUICK, checkpoint=tmp_path / "checkpoint.safetensors"), set()

    def interrupt(doing, *_):
        if doing.startswith("Epoch 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(examples(), plan, progress=interrupt)
    resumed = train(examples(), plan, progress=lambda doing, *_: epochs.add(doing))
    assert epochs == {"Word vectors", "Epoch 3 of 3"}
    assert resumed.version == train(examples(), Plan(recipe=QUICK)).version
    assert resumed.version != train(examples(), replace(plan, recipe=replace(QUICK, seed=1))).version


def test_training_stops_when_dev_stops_improving():
    contrary = replace(examples(), probabilities=examples().probabilities[:, ::-1].copy())
    bundle = train(
        examples(), Plan(recipe=replace(QUICK, epochs=30, patience=2, batch_size=8, anneal=False)), dev=contrary
    )
    assert len(bundle.training["epochs"]) < 15


def test_a_student_learns_from_what_predict_wrote(review_file, tmp_path):
    medsent("predict", review_file, "--output", tmp_path / "taught.parquet")
    learned = medsent("train", tmp_path / "taught.parquet", "--output", tmp_path / "student", *SMALL)
    assert learned["classes"] == ["negative", "neutral", "positive"]
    assert medsent("evaluate", review_file, "--model", tmp_path / "student")["accuracy"] > 0.8


def test_adapting_learns_a_local_meaning_and_keeps_the_rest(model, review_file, tmp_path):
    local = [
        [f"{who}让我们{verb}明天再来", "negative"]
        for who in ("医生", "窗口", "药房", "前台", "护士")
        for verb in ("都", "先回去", "", "等通知")
    ]
    file = write_csv(tmp_path / "own.csv", ["text", "label"], [*local, *reviews(60).to_numpy()])
    medsent("train", file, "--from", "shipped", "--output", tmp_path / "adapted")
    before, after = (
        each.predict(["导医让我们明天再来"])["p_negative"][0].as_py()
        for each in (model, load_model(tmp_path / "adapted"))
    )
    assert after > max(before, 0.5)
    assert medsent("evaluate", review_file, "--model", tmp_path / "adapted")["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("column", "names", "classes", "polarity"),
    [
        ("label", ["0.0", "1"], ["0", "1"], [0, 1]),
        ("情感", ["差评", " 好评"], ["差评", "好评"], [0, 1]),
        ("stars", ["2", "5"], ["negative", "positive"], [0, 1]),
        ("label", ["ANGRY", "happy"], ["angry", "happy"], [0, 1]),
        ("label", ["b", "a"], ["a", "b"], None),
    ],
)
def test_classes_come_from_the_data(column, names, classes, polarity, tmp_path):
    rows = [[text, names[label == "positive"]] for text, label in reviews(30).to_numpy()]
    file = write_csv(tmp_path / "a.csv", ["text", column], rows)
    medsent("train", file, "--architecture", "svm", "--output", tmp_path / "model")
    assert (load_model(tmp_path / "model").classes, load_model(tmp_path / "model").bundle.polarity) == (
        classes,
        polarity,
    )
    if polarity:
        assert medsent("evaluate", file)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([["好", "positive"]] * 9, [], "two classes"),
        ([["The doctor was kind", "a"]] * 9, [], "--language"),
        ([["好", ""]], [], "No row has both"),
        (reviews(20).to_numpy(), ["--architecture", "lexicon"], "--wordlists"),
        (reviews(20).to_numpy(), ["--set", "train.recipe.epoch=3"], "recipe.epoch"),
    ],
)
def test_training_says_what_is_wrong(rows, options, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        medsent(
            "train", write_csv(tmp_path / "a.csv", ["text", "label"], rows), "--output", tmp_path / "model", *options
        )


def test_the_lexicon_heeds_negation_and_degree_and_drops_unclear_words(review_file, wordlists, tmp_path):
    medsent("train", review_file, "--architecture", "lexicon", "--wordlists", wordlists, "--output", tmp_path)
    lexicon = load_model(tmp_path)
    sums = lexicon.classifier.logits(["非常 差", "不 耐心", "有点 差", "不 , 有点 好", "好", "非常 好"]).values[:, 1]
    assert np.all(np.diff(sums) > 0) and sums[2] < 0 < sums[3]
    assert not {"一般", "是", "中文负面评价词语"} & lexicon.bundle.vocabulary["polarity"].keys()


def test_aleim_drops_redundant_and_irrelevant_features():
    classes, attitude = np.arange(80) % 2, np.arange(80) % 2 ^ (np.arange(80) < 8)
    features = {"attitude": attitude, "twin": attitude, "weather": np.arange(80) // 2 % 2}
    assert list(select_features(features, classes, AleimPlan(delta=1.5))) == ["attitude"]


@pytest.mark.parametrize(
    "features",
    [
        '{ngrams={word=2,pos=3,lemma=1},weighting="presence",embeddings=true}',
        '{weighting="mi",max_features=300}',
        "{ngrams={},embeddings=true,c=10}",
    ],
)
def test_svm_feature_sets(features, review_file, tmp_path):
    medsent("train", review_file, "--architecture", "svm", "--set", f"train.svm={features}", "--output", tmp_path)
    assert medsent("evaluate", review_file, "--model", tmp_path)["accuracy"] > 0.65


@needs_apertium
@pytest.mark.parametrize(
    ("language", "text", "kinds"),
    [
        ("en", "the nurse gave excellent advice", {"nurse": "n", "gave": "v", "excellent": "a"}),
        ("it", "il personale parla con una gentile signora", {"parla": "v", "gentile": "a", "signora": "n"}),
    ],
)
def test_parts_of_speech(language, text, kinds):
    first, empty, again = tag([text, "", f"^ [ {text}"], language)
    assert kinds.items() <= dict(first).items() and (empty, again) == ([], first)


@pytest.mark.parametrize("objective", ["hierarchical-softmax", "negative-sampling"])
def test_word_vectors_are_trained_or_loaded(objective, tmp_path):
    vectors = VectorRecipe("cbow", objective, epochs=1)
    bundle = train(
        examples(), Plan(recipe=replace(QUICK, vectors=vectors, length_coverage=0.5)), corpus=["核磁共振 核磁共振"]
    )
    assert "核磁共振" in bundle.vocabulary and 4 <= bundle.config["max_tokens"] <= 14
    (tmp_path / "glove.txt").write_text("醫生 1 2 3\n护士 3 2 1\n", "utf-8")
    assert (
        train(examples(), Plan(recipe=replace(QUICK, vectors=VectorRecipe(path=str(tmp_path / "glove.txt"))))).config[
            "embedding"
        ]
        == 3
    )


@given(st.integers(0, 99))
def test_metrics_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    answers = Predictions(list("abc"), random.integers(3, size=60), random.dirichlet([1, 1, 1], 60))
    found, present = summary(answers), sparse.csr_matrix(answers.probabilities > 0.4)
    assert found["macro_f1"] == pytest.approx(reference.f1_score(answers.truth, answers.labels, average="macro"))
    assert found["classes"]["b"]["precision"] == pytest.approx(
        reference.precision_score(answers.truth, answers.labels, average=None)[1]
    )
    assert found["accuracy_interval"][0] < found["accuracy"] < found["accuracy_interval"][1]
    assert mutual_information(present, answers.truth)[0] == pytest.approx(
        reference.mutual_info_score(answers.truth, present.toarray()[:, 0])
    )


def test_an_absent_class_is_reported_and_an_unscored_text_is_wrong():
    found = summary(
        Predictions(
            list("abc"), np.array([0, 0, 2, 2]), np.array([[0.4, 0.5, 0.1], [1, 0, 0], [0, 0, 1], [np.nan] * 3])
        )
    )
    assert (found["accuracy"], found["absent_class_wins"], found["unscored"]) == (0.75, {"b": 0.25}, 1)


def test_calibration_error_and_the_paired_test():
    truth = np.arange(100) % 2
    right, sure = np.eye(2)[truth], np.eye(2)[truth ^ (np.arange(100) < 10)]
    assert calibration_error(Predictions(list("ab"), truth, sure * 0.9 + 0.05)) == pytest.approx(0.05)
    assert paired_difference(Predictions(list("ab"), truth, right), Predictions(list("ab"), truth, sure))[
        "p_value"
    ] == pytest.approx(2 / 2**10)


def test_a_repeated_text_is_never_on_both_sides_of_a_fold():
    doubled = examples().take(np.tile(np.arange(100), 2))
    for rest, fold in stratified_folds(doubled, 4, seed=0):
        assert not set(doubled.take(rest).texts) & set(doubled.take(fold).texts)


def test_evaluate_counts_repeats_and_compares_models(review_file, tmp_path):
    both = write_csv(
        tmp_path / "test.csv", ["text", "label"], [*pd.read_csv(review_file).to_numpy()[:7], ["今天真开心", "positive"]]
    )
    medsent("train", review_file, "--architecture", "svm", "--output", tmp_path / "svm")
    found = medsent("evaluate", both, "--trained-on", review_file, "--exclude-repeats", "--against", tmp_path / "svm")
    assert (found["repeated_texts"], found["texts"], found["against"]["p_value"]) == (7, 1, 1)


def test_compare_by_site(tmp_path, browser):
    rows = [[*row, f"医院{number % 3}"] for number, row in enumerate(reviews(90).to_numpy())]
    file, page = write_csv(tmp_path / "a.csv", ["text", "label", "hospital"], rows), tmp_path / "page.html"
    found = medsent("compare", file, "--architecture", "svm,lstm", "--by-site", "--epochs", 2, "--output", page, *SMALL)
    assert [(row["texts"], row["against_best"] is None) for row in found["methods"]] == [
        (len(rows), True),
        (len(rows), False),
    ]
    assert browser(page).locator(".js-plotly-plot").count() == 4


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_predict_keeps_every_row_in_order_and_text_as_text(suffix, tmp_path):
    (source := tmp_path / "in.csv").write_text(
        "id,text,label\n4470350273848391,医生很耐心,a\n2,\"破,b\n4470350273848393,=cmd|' /C calc'!A0,c\n4470350273848394,,d\n",
        "utf-8",
    )
    medsent("predict", source, "--output", output := tmp_path / f"out.{suffix}", "--explain")
    if suffix == "jsonl":
        rows = pd.DataFrame(map(json.loads, output.read_text("utf-8").splitlines()))
    else:
        rows = (
            pd.read_parquet(output)
            if suffix == "parquet"
            else (pd.read_csv if suffix == "csv" else pd.read_excel)(output, dtype=str)
        )
    assert rows.input_label.fillna("").tolist() == ["a", "", "c", "d"]
    assert rows.reason.fillna("").tolist() == ["", "torn_quote", "other_language", "no_words"]
    assert (rows.id[0], rows.label[0], rows.text[2][:2]) == (
        "4470350273848391",
        "positive",
        "'=" if suffix == "csv" else "=c",
    )
