"""Fine-tunes a pretrained transformer, through the same loop as the networks."""

import json

import torch

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.bert import Bert, WordPieces, transformers
from medsent_spark.training.job import Job, Learned
from medsent_spark.training.networks import fitted, start_at_base_rates

_CHINESE, _MULTILINGUAL = "google-bert/bert-base-chinese", "google-bert/bert-base-multilingual-cased"


def learn(job: Job) -> Learned:
    plan = job.plan
    name = plan.pretrained or (_CHINESE if plan.text.language == "zh" else _MULTILINGUAL)
    torch.manual_seed(plan.recipe.seed)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = json.loads(transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer.to_str())
        encoder = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise MedsentError(f"The pretrained model {name!r} cannot be loaded: {error}") from error
    _freeze_lower_layers(encoder, plan.frozen_layers)
    for module in encoder.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = plan.recipe.dropout
    pieces = WordPieces(tokenizer)
    limit = min(plan.recipe.shape.max_tokens, encoder.config.max_position_embeddings - 2)
    bert = Bert(encoder, sum(job.train.output_sizes), max_pooling=bool(job.train.heads))
    start_at_base_rates(bert.output, job.train)
    weights, notes = fitted(bert, lambda texts: pieces.encode(texts).clip(limit), job)
    description = json.loads(encoder.config.to_json_string(use_diff=False))
    description.pop("_name_or_path", None)
    return Learned({"encoder": description, "max_tokens": limit}, tokenizer, weights, notes)


def _freeze_lower_layers(encoder: torch.nn.Module, count: int) -> None:
    """The embeddings and the lowest `count` layers keep their weights, so no gradient is worked out for them."""
    if not count:
        return
    layers = next(module for module in encoder.modules() if isinstance(module, torch.nn.ModuleList))
    encoder.requires_grad_(False)
    layers[count:].requires_grad_(True)
