"""Commands that train models and judge them, with no Spark."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from medsent_spark.cli import output as printing
from medsent_spark.cli.files import File
from medsent_spark.cli.options import Call, Inputs, model_options, reading_options, takes
from medsent_spark.cli.plans import label_options, make_plan, plan_options, read_corpus, read_examples
from medsent_spark.errors import MedsentError

if TYPE_CHECKING:
    from medsent_spark.training.compare import Trial
    from medsent_spark.training.examples import Examples

Corpus = Annotated[list[str] | None, Option(help="Unlabelled text for the word vectors: files or a lake.")]
_ARCHITECTURES = "ac-bilstm, lstm, bilstm, cnn-lstm, svm, bert, lexicon, aleim, aleim-idf or aleim-svm."
_TEST_SHARE = 0.2


@takes(plan_options, label_options, reading_options)
def train(
    call: Call,
    files: Inputs,
    output: Annotated[Path, Option(help="The folder for the model.", show_default=False)],
    architecture: Annotated[str | None, Option(help=_ARCHITECTURES)] = None,
    dev: Annotated[str | None, Option(help="Labelled texts to stop on. By default a tenth is set aside.")] = None,
    calibration: Annotated[
        str | None, Option(help="Labelled texts to calibrate on. By default a tenth is set aside.")
    ] = None,
    corpus: Corpus = None,
    start_from: Annotated[Path | None, Option("--from", metavar="BUNDLE|shipped", help="Adapt this network.")] = None,
) -> None:
    """Learn whichever a file has: label (or stars, or a teacher's p_<class>), kind, the aspects and serious."""
    from medsent_spark.training.train import train

    try:
        output.mkdir(parents=True, exist_ok=True)  # now, and not after hours of training
    except OSError as error:
        raise MedsentError(f"The folder {output} cannot be made: {error.strerror}.") from error
    examples, checkpoint = read_examples(call, files), output / "checkpoint.safetensors"
    plan = make_plan(call, examples, architecture=architecture, start_from=start_from, checkpoint=checkpoint)
    dev_examples, calibration_examples = (read_examples(call, [file]) if file else None for file in (dev, calibration))
    with printing.progress_bars() as progress:
        bundle = train(examples, plan, dev_examples, calibration_examples, read_corpus(call, corpus or ()), progress)
    bundle.write(output)
    checkpoint.unlink(missing_ok=True)
    epochs = bundle.training.get("epochs", [])
    notes = (
        []
        if bundle.polarity or not bundle.classes
        else ["The class names do not say which are positive, so `score` is null. See --polarity."]
    )
    learned = {"epochs": len(epochs), "dev_accuracy": max(epoch["dev_accuracy"] for epoch in epochs)} if epochs else {}
    call.show(
        {
            "model_version": bundle.version,
            "classes": bundle.classes,
            "outputs": list(bundle.logit_columns),
            "examples": bundle.training["examples"],
            **learned,
            "output": str(output),
            "notes": notes,
        }
    )


@takes(model_options, label_options, reading_options)
def evaluate(
    call: Call,
    file: File,
    against: Annotated[Path | None, Option(help="A second model, for a paired test.")] = None,
    trained_on: Annotated[
        list[str] | None, Option(help="The training files, to count the texts repeated from them.")
    ] = None,
    exclude_repeats: Annotated[bool, Option("--exclude-repeats", help="Leave those texts out.")] = False,
) -> None:
    """Measure a model on labelled texts."""
    from medsent_spark import load_model
    from medsent_spark.training.evaluate import judged, predictions, repeated
    from medsent_spark.training.head_metrics import head_summary
    from medsent_spark.training.metrics import paired_difference, summary

    if exclude_repeats and not trained_on:
        raise MedsentError("--exclude-repeats needs --trained-on FILE.")
    model, examples = (
        load_model(call.settings.model.path, call.settings.model.device),
        read_examples(call, [file], to_learn=False),
    )
    result: dict[str, Any] = {"model_version": model.version}
    if trained_on:
        again = repeated(examples.texts, list(read_corpus(call, trained_on)))
        result["repeated_texts"] = int(again.sum())
        examples = examples.take(~again) if exclude_repeats else examples
        if not len(examples):
            raise MedsentError("Every text was trained on, so none is left to measure.")
    answers = judged(model, examples)
    result |= (summary(answers.label) if answers.label else {}) | head_summary(answers.heads)
    if against:
        ours = answers.label or predictions(model, examples)  # which then says what is missing
        result["against"] = paired_difference(ours, predictions(load_model(against, model.device), examples))
    if unlearned := [name for name in examples.outputs if name not in model.bundle.logit_columns]:
        result["notes"] = [f"The model has not learned {', '.join(unlearned)}."]
    call.show(
        result,
        lambda _: printing.show_fields({name: value for name, value in result.items() if name != "confidence_curve"}),
    )


@takes(plan_options, label_options, reading_options)
def compare(
    call: Call,
    files: Inputs,
    output: Annotated[Path, Option(help="The HTML page to write.")] = Path("comparison.html"),
    architecture: Annotated[list[str] | None, Option(help=f"Repeat, or list with commas: {_ARCHITECTURES}")] = None,
    test: Annotated[
        str | None, Option("--test", "--dev", help="Labelled texts to judge on. By default a fifth is set aside.")
    ] = None,
    folds: Annotated[int | None, Option(min=2, help="Judge by stratified cross-validation.")] = None,
    by_site: Annotated[bool, Option("--by-site", help="Judge by leaving out one site or hospital at a time.")] = False,
    seeds: Annotated[int, Option(min=1)] = 1,
    exclude_repeats: Annotated[
        bool, Option("--exclude-repeats", help="Do not judge on texts that were also trained on.")
    ] = False,
    corpus: Corpus = None,
) -> None:
    """Train several methods on your labelled texts, and write a page that compares them."""
    import numpy as np

    from medsent_spark.report.comparison import comparison_page
    from medsent_spark.sentiment.shape import NETWORKS
    from medsent_spark.text.tokenizer import tokenizer_for
    from medsent_spark.training.compare import comparison, run, without_repeats
    from medsent_spark.training.head_metrics import headlines
    from medsent_spark.warehouse.files import replacing

    examples = read_examples(call, files)
    names = [name.strip() for given in architecture or () for name in given.split(",")] or ["svm", *NETWORKS]
    plans = {name: make_plan(call, examples, architecture=name) for name in names}
    trials, protocol = _trials(call, examples, test, folds, by_site, plans[names[0]].recipe.seed)
    fresh = [without_repeats(trial) for trial in trials]
    repeats = sum(len(trial.test) - len(other.test) for trial, other in zip(trials, fresh, strict=True))
    protocol += f" {repeats:,} test texts are also in training, and were {'left out' if exclude_repeats else 'kept'}."
    trials = [trial for trial in (fresh if exclude_repeats else trials) if len(trial.test)]
    with printing.progress_bars() as progress, replacing(output) as draft:
        methods = comparison(
            {
                name: run(plan, trials, seeds, lambda: read_corpus(call, corpus or ()), _named(name, progress))
                for name, plan in plans.items()
            }
        )
        lengths = np.array(
            [len(text.split()) for text in tokenizer_for(call.settings.text.resolved()).segment(examples.texts)]
        )
        draft.write_text(comparison_page(methods, lengths, protocol), "utf-8")
    figures = ["mean_macro_f1", "macro_f1_interval", "accuracy", "calibration_error", *headlines({})]
    columns = [
        "method",
        *(name for name in figures if any(row.get(name) is not None for row in methods)),
        "texts_per_second",
    ]
    result = {"methods": methods, "repeated_texts": repeats, "output": str(output)}
    call.show(result, lambda _: printing.show_table(columns, ([row[name] for name in columns] for row in methods)))


def _trials(
    call: Call, examples: "Examples", test: str | None, folds: int | None, by_site: bool, seed: int
) -> "tuple[list[Trial], str]":
    from medsent_spark.training.compare import Trial
    from medsent_spark.training.evaluate import site_folds, stratified_folds

    if bool(test) + bool(folds) + by_site > 1:
        raise MedsentError("Choose one of --test, --folds and --by-site.")
    if test:
        held_out = read_examples(call, [test], to_learn=False)
        return [
            Trial(examples, held_out)
        ], f"Trained on {len(examples):,} texts and judged on {len(held_out):,} others."
    if folds or by_site:
        splits = stratified_folds(examples, folds, seed) if folds else site_folds(examples)
        protocol = f"{len(examples):,} texts, in {len(splits)} folds{' by site' if by_site else ''}."
        return [Trial(examples.take(rest), examples.take(fold)) for rest, fold in splits], protocol
    trial = Trial(*examples.set_aside(round(_TEST_SHARE * len(examples)), seed))
    return [trial], f"Trained on {len(trial.train):,} texts and judged on {len(trial.test):,} that were set aside."


def _named(name: str, progress: Any) -> Any:
    return lambda doing, done, total: progress(f"{name}: {doing}", done, total)


COMMANDS = [train, evaluate, compare]
