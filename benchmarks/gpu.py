"""The CUDA path against padded fp32 torch, from token ids on the host to logits on the host."""

import sys
from functools import partial
from statistics import median

import numpy as np
import torch

from benchmarks.rivals import Textbook
from benchmarks.timing import alternated, rate
from benchmarks.workload import table_one_weights, token_ids
from medsent_spark.sentiment.networks import Network
from medsent_spark.sentiment.shape import Shape
from medsent_spark.sentiment.torch_scorer import TorchScorer

TEXTS = 262_144


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("There is no GPU here, so nothing was measured.")
    weights, texts = table_one_weights(), token_ids(TEXTS)
    ours = TorchScorer.on(Network.from_weights("ac-bilstm", Shape(), weights), "cuda")
    rival, padded = Textbook(weights).cuda(), texts.padded(np.arange(TEXTS))[0]

    @torch.inference_mode()
    def padded_fp32(size: int) -> np.ndarray:
        return torch.cat([rival(batch.cuda()) for batch in torch.from_numpy(padded).split(size)]).cpu().numpy()

    rivals = {f"padded fp32, batches of {size}": partial(padded_fp32, size) for size in (1024, 4096, 8192, 16_384)}
    seconds = alternated({"medsent": lambda: ours.logits(texts), **rivals}, rounds=3)
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    for name, times in seconds.items():
        print(f"{name:<32}{rate(TEXTS, times)}")
    reference = TorchScorer(Network.from_weights("ac-bilstm", Shape(), weights).cuda()).logits(texts)
    agreement = (reference.argmax(axis=1) == ours.logits(texts).argmax(axis=1)).mean()
    print(
        f"{min(median(seconds[name]) for name in rivals) / median(seconds['medsent']):.1f}x the best; "
        f"labels agree with fp32 on {agreement:.2%}"
    )


if __name__ == "__main__":
    main()
