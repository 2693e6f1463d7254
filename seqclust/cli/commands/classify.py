from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from seqclust.cli import options, outputs
from seqclust.cli.decorators import Command
from seqclust.errors import UsageError, reject_options
from seqclust.model.choices import ALPHABETS
from seqclust.model.config.inputs import InputConfig
from seqclust.model.config.methods import ClassifierConfig
from seqclust.pipeline.methods.classification import CLASSIFICATION_METHODS, DEFAULT_FOLD_COUNT

if TYPE_CHECKING:
    from seqclust.model.predictions import CrossValidation

_POSITIVE_INTEGER = click.IntRange(min=1)


def _parse_priors(_: click.Context, __: click.Parameter, text: str | None) -> str | dict[str, float] | None:
    if text in (None, "equal"):
        return text
    try:
        return {name.strip(): float(weight) for name, weight in (part.rsplit("=", 1) for part in str(text).split(","))}
    except ValueError:
        raise click.BadParameter("expected equal, or a weight for each class, as in sick=0.1,well=0.9") from None


def _make_option(
    name: str, description: str, default_text: str = "", **attributes: Any
) -> Callable[[Command], Command]:
    """Return an option whose help lists the methods that take it, and by default their default values."""
    methods = CLASSIFICATION_METHODS.list_methods_with(name)
    defaults = "; ".join(f"{method} {CLASSIFICATION_METHODS[method].options[name]}" for method in methods)
    help_text = f"For {', '.join(methods)}: {description}  [default: {default_text or defaults}]"
    return click.option(f"--{name}", help=help_text, **attributes)


@click.command()
@click.argument("training", metavar="TRAINING...", nargs=-1, type=click.Path(path_type=Path))
@outputs.output
@options.make_method_option("--method", CLASSIFICATION_METHODS, "lda; for sequences bayes; for a matrix knn")
@options.supervised
@click.option("--predict", metavar="INPUT", type=click.Path(path_type=Path), help="Label these new items.")
@click.option(
    "--folds",
    metavar="N|loo",
    type=options.make_number_or_keyword_parser("loo", int),
    help=f"Number of folds, or loo for leave-one-out.  [default: {DEFAULT_FOLD_COUNT}]",
)
@outputs.make_output_option("--held-out", "Write each item's cross-validated label here.")
@outputs.make_plot_options()
@outputs.make_output_option("--save", "Write the trained model here.")
@click.option("--model", metavar="FILE", type=click.Path(path_type=Path), help="A saved model, instead of TRAINING.")
@_make_option(
    "priors",
    "the class priors.",
    "class frequencies; for bayes on sequences equal",
    metavar="equal|A=P,...",
    callback=_parse_priors,
)
@_make_option("smoothing", "the pseudocount.", "multinomial 1; bayes, on sequences only, 0.1", type=float)
@_make_option("neighbors", "the number of neighbours that vote.", type=_POSITIVE_INTEGER, metavar="N")
@_make_option("units", "the prototypes per class, or the hidden units.", type=int, metavar="N")
@_make_option("epochs", "the passes over the rows.", type=_POSITIVE_INTEGER, metavar="N")
@click.option("--alphabet", type=click.Choice(ALPHABETS), help="Residue alphabet.  [default: inferred]")
@options.table
@options.common
def classify(training: tuple[Path, ...], model: Path | None, **command_options: Any) -> None:
    """Train a classifier, and cross-validate it or predict new items.

    TRAINING is a table or sequence files. Without --predict or --save, the result is the confusion matrix of a
    cross-validation. New items' columns are matched by name. On sequences, bayes counts k-mers and gives a bootstrap
    confidence at each rank of labels such as 'Bacteria;Firmicutes;Bacilli', and knn aligns.

    \b
    Examples:
      seqclust classify iris.csv --label Species --folds loo --plot confusion.png
      seqclust classify iris.csv --label Species --method qda --predict new.csv
      seqclust classify known.fasta --labels taxonomy.tsv --save 16s.npz
      seqclust classify --model 16s.npz --predict reads.fastq.gz -o taxa.tsv
    """
    if bool(training) == (model is not None):
        raise UsageError("give TRAINING or --model, and not both")
    from seqclust.numeric.parallel import limit_blas_threads

    # An absent --standardize selects the method's default.
    config = ClassifierConfig.parse(command_options, standardize=command_options["standardize"] or None)
    input_config, threads = InputConfig.parse(command_options), command_options["threads"]
    request = _Request(**{name: command_options[name] for name in _Request._fields})
    with limit_blas_threads(threads):
        if model is None:
            _train_or_validate(training, request, config, input_config, threads)
        else:
            _apply_saved_model(model, request, config, input_config, threads)


class _Request(NamedTuple):
    """The options that name the labels and the outputs."""

    label: str | None
    labels: Path | None
    predict: Path | None
    folds: int | str | None
    held_out: str | None
    save: str | None
    plot: str | None
    output: str | None


def _apply_saved_model(
    path: Path, request: _Request, config: ClassifierConfig, input_config: InputConfig, threads: int | None
) -> None:
    from seqclust.io.results.predictions import write_predictions
    from seqclust.pipeline.classification.classifiers import classify_input, read_classifier

    config.reject_options("to a saved model", allowed=("seed",))
    reject_options("to a saved model", **request._replace(predict=None, output=None)._asdict())
    if request.predict is None:
        raise UsageError("--model requires --predict INPUT")
    write_predictions(classify_input(read_classifier(path), request.predict, input_config, threads), request.output)


def _train_or_validate(
    training: tuple[Path, ...],
    request: _Request,
    config: ClassifierConfig,
    input_config: InputConfig,
    threads: int | None,
) -> None:
    from seqclust.io.results.predictions import write_predictions
    from seqclust.io.streams.output import atomic_outputs
    from seqclust.pipeline.classification.classifiers import classify_input
    from seqclust.pipeline.classification.fitting import fit_classifier, resolve_classifier_config, validate_classifier
    from seqclust.pipeline.classification.labeled_data import attach_labels
    from seqclust.pipeline.inputs import load_labeled_dataset

    label, labels, predict, folds, held_out, save, plot, output = request
    if label is None and labels is None:
        raise UsageError("training requires reference labels: set --label COLUMN or --labels FILE")
    if predict is not None:
        reject_options("with --predict", folds=folds, held_out=held_out, plot=plot)
    labeled = attach_labels(*load_labeled_dataset(training, label, labels, input_config))
    config = resolve_classifier_config(labeled.items, config)
    with atomic_outputs():
        if predict is not None or save is not None:
            classifier = fit_classifier(labeled, config, threads)
            if save is not None:
                classifier.save(save)
            if predict is not None:
                new_config = _derive_prediction_config(input_config)
                write_predictions(classify_input(classifier, predict, new_config, threads), output)
        if predict is None and (save is None or folds or held_out or plot or output):
            folds = DEFAULT_FOLD_COUNT if folds is None else folds
            _write_validation(validate_classifier(labeled, config, folds, threads), request)


def _derive_prediction_config(config: InputConfig) -> InputConfig:
    """Keep the options for the layout of a table, and reset those that select parts of the training file."""
    table = replace(config.table, use=None, ignore=None, sheet=None, exclude=None, skip_rows=0)
    return replace(config, input_format=None, table=table)


def _write_validation(validation: "CrossValidation", request: _Request) -> None:
    from seqclust.io.results.predictions import write_confusion, write_predictions
    from seqclust.runtime.log import logger

    counts = validation.errors, len(validation.ids), validation.folds
    logger.info("%d of %d misclassified in %d folds: accuracy %.4f", *counts, validation.accuracy)
    if request.held_out is not None:
        write_predictions(validation, request.held_out)
    if request.plot is not None:
        import seqclust as sc

        sc.save_plot(sc.plot_confusion(validation), request.plot)
    write_confusion(validation, request.output)
