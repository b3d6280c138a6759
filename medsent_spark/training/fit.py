"""The training loop, from token ids. It serves true labels and a teacher's probabilities alike."""

import copy
import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, functional

from medsent_spark.sentiment.batching import length_batches
from medsent_spark.sentiment.codebook import LABEL
from medsent_spark.sentiment.cpu.vectors import CPU_FEATURES
from medsent_spark.sentiment.torch_scorer import TorchScorer
from medsent_spark.text.token_ids import UNKNOWN, TokenIds
from medsent_spark.training.checkpoint import Checkpoint
from medsent_spark.training.recipe import Progress, Recipe

# bfloat16 doubles the speed where the CPU has instructions for it, and is far slower where it has none.
_CPU_HAS_BFLOAT16 = "+avx512bf16" in CPU_FEATURES
_WARM_UP = 0.05
_STEPS_BETWEEN_AVERAGES = 4
_TOKENS_PER_TEXT = 96  # batches of longer texts hold fewer of them, which bounds memory


@dataclass(frozen=True)
class Targets:
    """Texts and the probabilities to learn for them. A true label is a probability of 1, and no label is all zeros."""

    texts: TokenIds
    outputs: Mapping[str, np.ndarray]  # (texts, classes) for each output, in the order of the logits
    weights: np.ndarray  # how many times each text is seen in an epoch, on average


@dataclass(frozen=True)
class Epoch:
    train_loss: float
    train_accuracy: float
    dev_loss: float
    dev_accuracy: float


def fit(
    network: Module, train: Targets, dev: Targets, recipe: Recipe, progress: Progress, checkpoint: Path | None = None
) -> list[Epoch]:
    """Train `network` where it lies, and leave it with the weights of its best epoch on `dev`."""
    averaged, best = copy.deepcopy(network).eval(), copy.deepcopy(network)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=recipe.weight_decay, fused=True)
    networks = {"current": network, "averaged": averaged, "best": best}
    saved = Checkpoint(checkpoint, _fingerprint(train, recipe), networks, optimizer)
    history = [Epoch(**epoch) for epoch in saved.restore()]
    while len(history) < recipe.epochs and _epochs_since_best(history) < recipe.patience:
        trained = _train_epoch(network, averaged, optimizer, train, recipe, len(history), progress)
        history.append(Epoch(*trained, *_loss_and_accuracy(averaged, dev)))
        if _epochs_since_best(history) == 0:
            best.load_state_dict(averaged.state_dict())
        saved.save([asdict(epoch) for epoch in history])
    network.load_state_dict(best.state_dict())
    network.eval()
    return history


def _train_epoch(
    network: Module,
    averaged: Module,
    optimizer: torch.optim.Optimizer,
    train: Targets,
    recipe: Recipe,
    epoch: int,
    progress: Progress,
) -> tuple[float, float]:
    # Seeded by epoch, so that a resumed run is the run that was interrupted.
    random = np.random.default_rng([recipe.seed, epoch])
    torch.manual_seed(int(random.integers(1 << 62)))
    device = next(network.parameters()).device
    batches = _shuffled_batches(train, recipe.batch_size, random)
    totals = torch.zeros(3, device=device)
    network.train()
    for step, rows in enumerate(batches):
        for group in optimizer.param_groups:
            group["lr"] = _learning_rate(recipe, (epoch + (step + 0.5) / len(batches)) / recipe.epochs)
        ids, lengths = train.texts.padded(rows)
        ids[random.random(ids.shape) < recipe.word_dropout] = UNKNOWN
        wanted = {name: torch.from_numpy(each[rows]).to(device) for name, each in train.outputs.items()}
        with fastest_precision():
            logits = network(torch.from_numpy(ids).to(device), torch.from_numpy(lengths)).float()
        loss = _distillation_loss(logits, wanted, recipe.temperature, recipe.label_weight)
        optimizer.zero_grad()
        # Divided by the full batch size, so that a text counts the same in a smaller batch.
        (loss / recipe.batch_size + _l2_penalty(network, recipe.l2)).backward()
        torch.nn.utils.clip_grad_norm_(network.get_submodule("encoder").parameters(), 1.0)
        optimizer.step()
        totals += torch.stack([loss.detach(), *_right_and_labelled(logits, wanted)])
        if (len(batches) - 1 - step) % _STEPS_BETWEEN_AVERAGES == 0:
            span = min(recipe.averaging * len(batches), (epoch * len(batches) + step) / 4)
            _average_into(averaged, network, _STEPS_BETWEEN_AVERAGES / max(span, _STEPS_BETWEEN_AVERAGES))
        progress(f"Epoch {epoch + 1} of {recipe.epochs}", step + 1, len(batches))
    summed_loss, right, labelled = totals.tolist()
    return summed_loss / sum(map(len, batches)), right / labelled


def fastest_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=_CPU_HAS_BFLOAT16)


def _shuffled_batches(train: Targets, size: int, random: np.random.Generator) -> list[np.ndarray]:
    repeats = np.floor(train.weights + random.random(len(train.weights))).astype(int)
    rows = random.permutation(np.repeat(np.arange(len(repeats)), repeats))
    # Length often goes with the label (complaints run long), so it is blurred before it sorts the batches.
    blurred = np.ceil(train.texts.lengths[rows] * random.uniform(0.9, 1.1, len(rows))).astype(int)
    batches = length_batches(blurred, size * _TOKENS_PER_TEXT, size)
    return [rows[batches[number]] for number in random.permutation(len(batches))]


def _learning_rate(recipe: Recipe, done: float) -> float:
    if not recipe.anneal:
        return recipe.learning_rate
    return recipe.learning_rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)


def _by_output(logits: Tensor, wanted: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Each output's name, logits and targets."""
    return zip(wanted, logits.split([each.shape[1] for each in wanted.values()], dim=1), wanted.values(), strict=True)


def _distillation_loss(
    logits: Tensor, wanted: Mapping[str, Tensor], temperature: float = 1.0, label_weight: float = 1.0
) -> Tensor:
    """Summed over texts and outputs. A text with no label for an output adds nothing there."""
    losses = []
    for name, given, target in _by_output(logits, wanted):
        # A head's classes are mostly rare, and softening distorts a rare class past what calibration can mend.
        softening, weight = (temperature, label_weight) if name == LABEL else (1.0, 1.0)
        softened = functional.normalize(target ** (1 / softening), p=1)
        losses.append(functional.cross_entropy(given / softening, softened, reduction="sum") * softening * weight)
    return torch.stack(losses).sum()


def _right_and_labelled(logits: Tensor, wanted: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """How many labels the logits agree with, and how many there are, over all outputs."""
    labelled = torch.stack([target.any(dim=1) for target in wanted.values()])
    agree = torch.stack([given.argmax(1) == target.argmax(1) for _, given, target in _by_output(logits, wanted)])
    return (agree & labelled).sum(), labelled.sum()


def _l2_penalty(network: Module, l2: float) -> Tensor | float:
    if not l2:
        return 0.0
    layers = [*network.get_submodule("encoder").parameters(), network.get_parameter("output.weight")]
    return l2 * sum(weight.square().sum() for weight in layers if weight.ndim > 1)


@torch.no_grad()
def _average_into(averaged: Module, network: Module, share: float) -> None:
    for mean, weight in zip(averaged.parameters(), network.parameters(), strict=True):
        if weight.requires_grad:
            mean.lerp_(weight, share)


def _loss_and_accuracy(network: Module, dev: Targets) -> tuple[float, float]:
    with fastest_precision():
        logits = torch.tensor(TorchScorer(network).logits(dev.texts))
    wanted = {name: torch.tensor(each) for name, each in dev.outputs.items()}
    right, labelled = _right_and_labelled(logits, wanted)
    return _distillation_loss(logits, wanted).item() / len(logits), (right / labelled).item()


def _epochs_since_best(history: list[Epoch]) -> int:
    # By accuracy first: the loss rises as a network grows overconfident, which calibration undoes.
    results = [(epoch.dev_accuracy, -epoch.dev_loss) for epoch in reversed(history)]
    return results.index(max(results)) if results else 0


def _fingerprint(train: Targets, recipe: Recipe) -> str:
    digest = hashlib.sha256(json.dumps(asdict(recipe)).encode())
    for array in (train.texts.ids, *train.outputs.values(), train.weights):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
