import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.rivals import Textbook
from benchmarks.workload import table_one_weights, token_ids
from medsent_spark import MedsentError, load_model
from medsent_spark.sentiment.batching import length_batches
from medsent_spark.sentiment.bundle import SHIPPED
from medsent_spark.sentiment.cpu.scorer import CpuScorer
from medsent_spark.sentiment.device import assigned_device
from medsent_spark.sentiment.explain import explain
from medsent_spark.sentiment.judgement import judge
from medsent_spark.sentiment.model import softmax
from medsent_spark.sentiment.networks import Network
from medsent_spark.sentiment.shape import NETWORKS, Shape
from medsent_spark.sentiment.torch_scorer import TorchScorer
from medsent_spark.settings import load_settings
from medsent_spark.text.clauses import aspect_finder
from medsent_spark.text.token_ids import TokenIds
from tests.invented import posts_about, reviews

TEXTS = [*posts_about(["queue", "ward"], 100), *reviews().text]


@pytest.mark.parametrize("product", ["int8", "float"])
def test_the_shipped_model_matches_the_reference_on_both_products(model, product):
    bundle, classifier = model.bundle, model.classifier
    texts = classifier.vocabulary.encode(model.tokenizer.segment(TEXTS))
    reference_logits = TorchScorer(Network.from_weights("ac-bilstm", classifier.shape, bundle.weights)).logits(texts)
    fast_logits = CpuScorer(bundle.weights, product).logits(texts)
    assert len(bundle.logit_columns) == 17
    for columns in bundle.logit_columns.values():
        fast, reference = softmax(fast_logits[:, columns]), softmax(reference_logits[:, columns])
        assert (fast.argmax(axis=1) == reference.argmax(axis=1)).mean() >= 0.995
        assert np.abs(fast - reference).mean() <= 0.003


@given(
    st.builds(Shape, *[st.integers(1, 40)] * 5, cues=st.integers(0, 70)),
    st.lists(st.integers(1, 30), min_size=1, max_size=30),
)
def test_the_kernels_take_any_shape_and_any_lengths(shape, lengths):
    torch.manual_seed(0)
    network = Network("ac-bilstm", shape, 50, 3).eval()
    texts = TokenIds.from_lengths(np.arange(sum(lengths)) * 7 % 50, np.array(lengths))
    weights, reference = (
        {name: tensor.numpy() for name, tensor in network.state_dict().items()},
        TorchScorer(network).logits(texts),
    )
    np.testing.assert_allclose(CpuScorer(weights, "float").logits(texts), reference, atol=1e-3)
    np.testing.assert_allclose(CpuScorer(weights, "int8").logits(texts), reference, atol=1e-2)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names an x86 CPU")
def test_the_kernels_compiled_for_a_cpu_without_vnni(tmp_path):
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "on_both_products", "-p", "no:cacheprovider"]
    assert "2 passed" in subprocess.run(command, env=os.environ | older, capture_output=True, text=True).stdout


def test_a_compiled_loop_is_not_reused_after_a_file_that_it_calls_has_changed(tmp_path):
    header = "from medsent_spark.text.compiled import compiled\n"
    (tmp_path / "caller.py").write_text(f"{header}from callee import step\n@compiled\ndef run(): return step()\n")
    for value in ("1", "22"):
        (tmp_path / "callee.py").write_text(f"{header}@compiled\ndef step(): return {value}\n")
        command = [sys.executable, "-c", "import caller; print(caller.run())"]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.strip() == value
    assert list(tmp_path.rglob("caller.run*.nbi"))


@pytest.mark.parametrize("architecture", NETWORKS)
def test_padding_never_reaches_a_result(architecture):
    network, texts = Network(architecture, Shape(8, 8, 4, 4, 4, cues=4), 60_000, 3).eval(), token_ids(30)
    alone = np.vstack([TorchScorer(network).logits(texts.take(np.array([row]))) for row in range(30)])
    np.testing.assert_allclose(TorchScorer(network).logits(texts), alone, atol=1e-5)


def test_the_reference_is_the_network_of_stock_torch_layers():
    weights = table_one_weights(50)
    for length in (1, 4, 7):
        ids = torch.randint(1, 50, (3, length))
        ours = Network.from_weights("ac-bilstm", Shape(), weights)(ids, torch.full((3,), length))
        torch.testing.assert_close(ours, Textbook(weights)(ids), atol=1e-5, rtol=0)


@given(st.lists(st.sampled_from(TEXTS), min_size=1, max_size=40))
def test_a_score_does_not_depend_on_its_neighbours(model, texts):
    assert model.predict(texts)["score"][0].as_py() == pytest.approx(
        model.predict(texts[:1])["score"][0].as_py(), abs=1e-6
    )


@given(st.lists(st.integers(1, 300), max_size=200), st.integers(300, 2000))
def test_batches_hold_every_text_once_within_the_budget(lengths, budget):
    lengths = np.array(lengths, int)
    batches = length_batches(lengths, budget)
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(batch) * lengths[batch].max() <= budget for batch in batches)


def test_running_out_of_memory_halves_the_batches():
    class Cramped(Network):
        def forward(self, ids, lengths):
            if ids.numel() > 600:
                raise torch.OutOfMemoryError
            return super().forward(ids, lengths)

    scorer = TorchScorer(Cramped("lstm", Shape(4, 4, 4), 60_000, 2).eval())
    assert scorer.logits(token_ids(200)).shape == (200, 2)
    assert scorer.token_budget == 512


def test_predict_gives_a_row_for_every_text(model):
    rows = model.predict(
        pd.Series(["医生很耐心", "排队三小时", None, np.nan, "。。。", "好" + "，然后" * 400])
    ).to_pylist()
    assert [row["label"] for row in rows[:2]] == ["positive", "negative"]
    assert rows[0]["score"] == pytest.approx(rows[0]["p_positive"] + rows[0]["p_neutral"] / 2)
    assert [(row["score"], row["reason"]) for row in rows[2:5]] == [(None, "no_words")] * 3
    assert [row["truncated"] for row in rows] == [False] * 5 + [True]
    assert model.predict([]).num_rows == 0


@pytest.mark.parametrize(("name", "bar"), [("behaviour", 0.92), ("behaviour_codebook", 0.88)])
def test_the_behaviour_suites_in_both_scripts(model, name, bar):
    import opencc

    suite = pd.read_csv(Path(__file__).parent / "data" / f"{name}.tsv", sep="\t")
    for script in ("t2s", "s2tw"):
        labels = model.predict([opencc.OpenCC(script).convert(text) for text in suite.text])["label"].to_pylist()
        assert (suite.label == labels).mean() >= bar


def test_each_aspect_is_judged_on_its_own_clause(model):
    finder = aspect_finder(tuple((name, tuple(words)) for name, words in load_settings().opinion.aspects.items()))
    aspects = judge(model, finder, model.tokenizer.segment(["态度很好，就是等了三个小时"]))["aspects"][0].as_py()
    assert {each["aspect"]: round(each["score"]) for each in aspects} == {"attitude": 1, "waiting": 0}


def test_explain_names_the_word_that_decided(model):
    words = explain(model, ["上午去医院复查，医生非常敷衍", ""]).to_pylist()
    assert (words[0][0]["word"], words[1]) == ("敷衍", None)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_cuda_without_a_gpu_is_an_error():
    with pytest.raises(MedsentError, match="0 GPUs are visible"):
        load_model(device="cuda")


@pytest.mark.parametrize(
    ("address", "visible", "device"), [("3", None, "cuda:3"), ("3", "2,3", "cuda:1"), ("5", "0", "cuda:0")]
)
def test_sparks_gpu_address_becomes_torchs_index(address, visible, device):
    assert assigned_device(address, visible) == device


def test_a_damaged_or_newer_bundle_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(MedsentError, match="damaged"):
        load_model(folder)
    (folder / "bundle.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(MedsentError, match="Upgrade"):
        load_model(folder)


def test_the_shipped_bundle_is_small_and_holds_no_pickle():
    files = list(SHIPPED.iterdir())
    assert sum(file.stat().st_size for file in files) <= 25e6
    assert {file.suffix for file in files} == {".json", ".safetensors"}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from medsent_spark.cli import app; app(['--help'], standalone_mode=False)", "torch pyspark numba pandas"),
        ("import medsent_spark; medsent_spark.load_model(device='cpu').predict(['好'])", "torch pyspark"),
        (
            "import medsent_spark.training.fit, medsent_spark.sentiment.batches",
            "pyspark gensim opencc rjieba pydantic sklearn",
        ),
    ],
)
def test_imports_stay_light(code, absent):
    printed = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], capture_output=True, text=True, check=True
    )
    assert not set(absent.split()) & set(printed.stdout.splitlines()[-1].split())
