"""From a command line to what training takes: examples and a plan."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from medsent_spark.cli.options import Call, Overrides, pairs
from medsent_spark.errors import MedsentError

if TYPE_CHECKING:
    from medsent_spark.training.examples import Examples
    from medsent_spark.training.plan import Plan

_TRAINING = "Training"
_CUES = 128  # for a network that learns heads
_MANY_TAUGHT = 50_000  # texts with a teacher's probabilities, from which the distil preset is the better one


def label_options(
    stars: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="Read ratings: up to LOW is negative, from HIGH positive.")
    ] = None,
    polarity: Annotated[
        list[str] | None, Option(metavar="CLASS=0..1", help="How positive a class is, if its name does not say.")
    ] = None,
) -> Overrides:
    return {"labels": {"stars": stars and stars.split(","), "polarity": pairs(polarity or [], "--polarity")}}


def plan_options(
    language: Annotated[str | None, Option(help="zh, en or it.", rich_help_panel=_TRAINING)] = None,
    preset: Annotated[
        str | None,
        Option(
            help="default, paper, distil, adapt or bert. By default it is chosen for you.", rich_help_panel=_TRAINING
        ),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, rich_help_panel=_TRAINING)] = None,
    seed: Annotated[int | None, Option(min=0, rich_help_panel=_TRAINING)] = None,
    max_tokens: Annotated[
        int | None, Option(min=2, help="Longer texts keep their start and end.", rich_help_panel=_TRAINING)
    ] = None,
    vectors: Annotated[
        str | None, Option(help="Existing word vectors, in word2vec's or GloVe's format.", rich_help_panel=_TRAINING)
    ] = None,
    wordlists: Annotated[
        Path | None, Option(help="A folder of NTUSD and HowNet files.", rich_help_panel=_TRAINING)
    ] = None,
    pretrained: Annotated[str | None, Option(help="BERT's hub name or folder.", rich_help_panel=_TRAINING)] = None,
    oversample: Annotated[
        float | None, Option(min=1, help="Times the smallest class is seen.", rich_help_panel=_TRAINING)
    ] = None,
    device: Annotated[str | None, Option(help="auto, cpu, cuda or cuda:N.", rich_help_panel=_TRAINING)] = None,
) -> Overrides:
    recipe = {"epochs": epochs, "seed": seed, "shape": {"max_tokens": max_tokens}, "vectors": {"path": vectors}}
    plan = {
        "preset": preset,
        "recipe": recipe,
        "wordlists": wordlists,
        "pretrained": pretrained,
        "oversample": oversample,
    }
    return {"text": {"language": language}, "model": {"device": device}, "train": plan}


def read_examples(call: Call, files: Iterable[str], to_learn: bool = True) -> "Examples":
    from medsent_spark.readers.labelled import read_labelled
    from medsent_spark.training.examples import Examples
    from medsent_spark.training.labels import from_stars

    labels = call.settings.labels
    rows = read_labelled(files, call.settings.read_options, labels.stars is not None, to_learn)
    targets = [
        from_stars(target, labels.stars or (2, 4)) if isinstance(target, float) else target for target in rows.targets
    ]
    kept = [row for row, target in enumerate(targets) if target or any(rows.heads[row].values())]
    unlabelled = set(range(len(targets))).difference(kept)
    if rows.foreign_columns:
        print(f"Not read as the codebook's labels: {', '.join(sorted(rows.foreign_columns))}.", file=sys.stderr)
    reasons = Counter("no_label" if rows.targets[row] == "" else "middle_rating" for row in unlabelled)
    if left_out := rows.left_out + reasons:
        print(f"Left out: {', '.join(f'{count:,} {reason}' for reason, count in left_out.items())}.", file=sys.stderr)
    if not kept:
        raise MedsentError("Every rating lies between the thresholds. Set others with --stars LOW,HIGH.")
    texts, wanted, weights, sites = (
        [column[row] for row in kept] for column in (rows.texts, targets, rows.weights, rows.sites)
    )
    heads = {name: [rows.heads[row].get(name, "") for row in kept] for name in set().union(*rows.heads)}
    return Examples.of(texts, wanted, weights, sites, labels.polarity, heads)  # type: ignore[arg-type]


def read_corpus(call: Call, inputs: Iterable[str]) -> Iterator[str]:
    """A lake stands for its posts."""
    import fsspec

    from medsent_spark.readers.labelled import read_texts

    for name in inputs:
        files, path = fsspec.url_to_fs(name)
        yield from read_texts(
            [f"{name}/posts" if files.exists(f"{path}/posts/_delta_log") else name], call.settings.read_options
        )


def make_plan(call: Call, examples: "Examples", **given: Any) -> "Plan":
    """The preset, under the [train] settings, under the command line."""
    from pydantic import TypeAdapter, ValidationError

    from medsent_spark.settings import explained, merged
    from medsent_spark.training.plan import Plan, lists_in
    from medsent_spark.training.recipe import PRESETS

    chosen = merged(call.settings.train, given)
    name, wordlists = (chosen.pop("preset", None) or _fitting_preset(chosen, examples), chosen.pop("wordlists", None))
    if name not in PRESETS:
        raise MedsentError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    defaults = {"recipe": asdict(PRESETS[name]), "lexicon": asdict(lists_in(Path(wordlists))) if wordlists else {}}
    if examples.heads and name != "paper":
        defaults["recipe"]["shape"]["cues"] = _CUES
    try:
        plan = TypeAdapter(Plan).validate_python(merged(defaults, chosen), extra="forbid")
    except ValidationError as error:
        raise MedsentError(explained(error, "training settings")) from None
    return replace(plan, text=call.settings.text.resolved(), device=call.settings.model.device)


def _fitting_preset(chosen: dict[str, Any], examples: "Examples") -> str:
    if chosen.get("start_from"):
        return "adapt"
    if chosen.get("architecture") == "bert":
        return "bert"
    taught = ((examples.probabilities > 0).sum(axis=1) > 1).sum()
    return "distil" if taught >= _MANY_TAUGHT else "default"
