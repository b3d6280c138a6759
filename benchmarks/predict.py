"""`load_model().predict` against the rivals and BERT: one core, from raw text."""

import logging
import subprocess
import sys
import tempfile
from functools import partial
from statistics import median

import jieba
import rjieba
import torch

from benchmarks.assembled import MAX_TOKENS, onnx_logits, onnx_session, padded, scores, token_lists
from benchmarks.contenders import fastest_onnx, table_one_bundle
from benchmarks.data import DATA, table, text_samples
from benchmarks.rivals import Textbook
from benchmarks.timing import alternated, cpu_name, rate
from medsent_spark import load_model
from medsent_spark.readers.labelled import read_texts
from medsent_spark.readers.options import ReadOptions
from medsent_spark.sentiment.batches import once_each
from medsent_spark.sentiment.cpu.vectors import CPU_FEATURES
from medsent_spark.sentiment.model import Model

TEXTS, TEXTBOOK_TEXTS, BERT_TEXTS = 8192, 512, 64


def bert() -> partial:
    """Sorted by length, at 128 tokens, and in bfloat16 where the CPU has it."""
    import transformers

    name, precision = (
        "google-bert/bert-base-chinese",
        torch.bfloat16 if "+avx512bf16" in CPU_FEATURES else torch.float32,
    )
    transformers.logging.set_verbosity_error()
    tokenizer, encoder = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name, dtype=precision),
    )

    def encode(texts: list[str]) -> None:
        ordered = sorted(texts, key=len)
        for start in range(0, len(ordered), 8):
            encoder(
                **tokenizer(
                    ordered[start : start + 8], padding=True, truncation=True, max_length=128, return_tensors="pt"
                )
            )

    return partial(encode)


def skipping_repeats() -> None:
    """On a keyword crawl, in which some posts come many times. It is off everywhere else here."""
    model, texts = (
        load_model(device="cpu"),
        list(read_texts([str(DATA / "dumps" / "keyword_search_2020")], lambda _: ReadOptions())),
    )
    seconds = alternated({"on": lambda: once_each(model.predict, texts), "off": lambda: model.predict(texts)}, rounds=3)
    repeats, gain = 1 - len(set(texts)) / len(texts), median(seconds["off"]) / median(seconds["on"])
    print(f"skipping {repeats:.0%} repeats: {gain:.2f}x")


def start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table("hospital_reviews", "dev").head(20).to_csv(f"{folder}/in.csv", index=False)
        commands = {
            "import torch": ["-c", "import torch"],
            "medsent --help": ["-m", "medsent_spark", "--help"],
            "medsent predict": ["-m", "medsent_spark", "predict", f"{folder}/in.csv", "--output", f"{folder}/out.csv"],
        }
        runs = {
            name: partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
            for name, words in commands.items()
        }
        print(*(f"{name} {median(times):.2f} s" for name, times in alternated(runs, rounds=3).items()), sep="; ")


@torch.inference_mode()
def main() -> None:
    torch.set_num_threads(1)
    jieba.setLogLevel(logging.WARNING)
    bundle = table_one_bundle()
    vocabulary = {word: number for number, word in enumerate(bundle.vocabulary)}
    session, textbook = onnx_session(fastest_onnx(bundle)), Textbook(bundle.weights)
    contenders = {
        "medsent, shipped model": (load_model(device="cpu").predict, TEXTS),
        "medsent, rivals' weights": (Model(bundle, "cpu").predict, TEXTS),
        "best assembled": (
            lambda texts: scores(onnx_logits(session, token_lists(texts, rjieba.cut, vocabulary))),
            TEXTS,
        ),
        "textbook": (
            lambda texts: [
                textbook(batch)
                for batch in torch.tensor(padded(token_lists(texts, jieba.cut, vocabulary), MAX_TOKENS)).split(64)
            ],
            TEXTBOOK_TEXTS,
        ),
        "bert-base-chinese": (bert(), BERT_TEXTS),
    }
    print(cpu_name())
    for kind, texts in text_samples(TEXTS).items():
        seconds = alternated(
            {name: partial(work, texts[:count]) for name, (work, count) in contenders.items()}, rounds=3
        )
        speed = {name: contenders[name][1] / median(times) for name, times in seconds.items()}
        print(f"\n{kind}")
        for name, times in seconds.items():
            ratios = (
                "".join(f"{speed[ours] / speed[name]:8.1f}x" for ours in list(speed)[:2])
                if "medsent" not in name
                else ""
            )
            print(f"  {name:<26}{rate(contenders[name][1], times):<32}{ratios}")
    skipping_repeats()
    start_up()


if __name__ == "__main__":
    main()
