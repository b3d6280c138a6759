"""The CPU scorer against ONNX Runtime: one core, from token ids, on the same network of Table 1's size."""

from functools import partial
from statistics import median

import numpy as np
import torch

from benchmarks.assembled import onnx_logits, onnx_session
from benchmarks.rivals import onnx_models
from benchmarks.timing import alternated, cpu_name, rate
from benchmarks.workload import table_one_weights, token_ids
from medsent_spark.sentiment.cpu.product import HAS_VNNI
from medsent_spark.sentiment.cpu.scorer import FASTEST_PRODUCT, CpuScorer
from medsent_spark.sentiment.model import softmax
from medsent_spark.sentiment.shape import Shape

TEXTS = 8192


def products_per_token(shape: Shape) -> int:
    """The multiply-adds that the scorer does. The first layer's input comes from the word table."""
    first, second = shape.first_lstm, shape.second_lstm
    return 8 * first**2 + 8 * second * (2 * first + second) + 2 * second * (shape.attention + 3 * shape.filters)


def machine_rate() -> float:
    """Multiply-adds a second in one large product by torch, whose int8 is only fast with VNNI."""
    left, right = (torch.ones(1024, 1024, dtype=torch.int8 if HAS_VNNI else torch.float32) for _ in range(2))
    multiply = torch._int_mm if HAS_VNNI else torch.mm
    return 1024**3 / min(alternated({"product": lambda: multiply(left, right)}, rounds=20)["product"])


def main() -> None:
    torch.set_num_threads(1)
    weights, texts = table_one_weights(), token_ids(TEXTS)
    lists = np.split(texts.ids, texts.offsets[1:-1])
    ours = {
        f"medsent {product}": partial(CpuScorer(weights, product).logits, texts)
        for product in dict.fromkeys((FASTEST_PRODUCT, "float"))
    }
    rivals = {
        f"ONNX Runtime {precision}, batches of {size}": partial(onnx_logits, onnx_session(model), lists, size)
        for precision, model in onnx_models(weights).items()
        for size in (32, 128)
    }
    seconds = alternated(ours | rivals, rounds=3)
    reference = softmax(rivals["ONNX Runtime fp32, batches of 32"]())
    print(f"{cpu_name()}, {'with' if HAS_VNNI else 'without'} VNNI, runs the {FASTEST_PRODUCT} product")
    for name, contender in (ours | rivals).items():
        print(
            f"{name:<36}{rate(TEXTS, seconds[name]):<34}"
            f"mean difference from fp32 {np.abs(softmax(contender()) - reference).mean():.5f}"
        )
    own = median(seconds[f"medsent {FASTEST_PRODUCT}"])
    share = len(texts.ids) * products_per_token(Shape()) / own / machine_rate()
    print(
        f"{min(median(seconds[name]) for name in rivals) / own:.2f}x the best rival, "
        f"at {share:.0%} of the machine's {'int8' if HAS_VNNI else 'fp32'} matrix-product rate"
    )


if __name__ == "__main__":
    main()
