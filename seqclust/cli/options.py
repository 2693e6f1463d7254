"""The options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from seqclust.cli.decorators import Command, complete_file, compose_decorators, with_logging
from seqclust.cli.execution import with_checkpoint_store
from seqclust.io.registry import DataKind, list_formats
from seqclust.model import choices
from seqclust.pipeline.methods.clustering import CLUSTER_METHODS
from seqclust.pipeline.methods.registry import MethodRegistry
from seqclust.pipeline.methods.trees import DEFAULT_TREE_METHOD, TREE_METHODS

groups = click.option(
    "--groups", metavar="FILE", type=click.Path(path_type=Path), help="Clusters or labels to colour by."
)


def make_number_or_keyword_parser(keyword: str, parse_number: Callable[[str], float]) -> Callable[[str], object]:
    return lambda text: text if text == keyword else parse_number(text)


def _parse_grid(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[x,](\d+)", text)):
        raise click.BadParameter(f"expected ROWSxCOLUMNS, such as 10x8, not {text!r}")
    return int(match[1]), int(match[2])


def make_cluster_option(flag: str, help_text: str, **attributes: Any) -> Callable[[Command], Command]:
    """Return an option whose help starts with the clustering methods that take it."""
    methods = ", ".join(CLUSTER_METHODS.list_methods_with(flag.removeprefix("--").replace("-", "_")))
    return click.option(flag, help=f"For {methods}: {help_text}", **attributes)


def _make_list_option(flag: str, metavar: str, help_text: str) -> Callable[[Command], Command]:
    """Return an option that accumulates its values when repeated, and is None when absent."""
    return click.option(
        flag, metavar=metavar, multiple=True, callback=lambda _context, _option, values: values or None, help=help_text
    )


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path))

common = compose_decorators(
    click.option(
        "--threads", type=click.IntRange(min=1), metavar="N", help="Number of threads.  [default: the available CPUs]"
    ),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="The seed of the random number generator.  [default: 0]",
    ),
    click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors."),
    with_logging,
    with_checkpoint_store,
)


def _make_input_format_option(*kinds: DataKind) -> Callable[[Command], Command]:
    names = list_formats(*kinds)
    help_text = f"One of {', '.join(names)}.  [default: by signature]"
    return click.option("--input-format", type=click.Choice(names), metavar="NAME", help=help_text)


input_format = _make_input_format_option("sequences", "matrix", "table", "tree")
sequence_input_format = _make_input_format_option("sequences")

scoring = compose_decorators(
    click.option("--alphabet", type=click.Choice(choices.ALPHABETS), help="Residue alphabet.  [default: inferred]"),
    click.option(
        "--matrix",
        metavar="NAME|FILE",
        shell_complete=complete_file,
        help="Substitution matrix.  [default for proteins: BLOSUM62]",
    ),
    click.option("--match", type=float, help="Nucleotide match score.  [default: 2]"),
    click.option("--mismatch", type=float, help="Nucleotide mismatch score.  [default: -3]"),
    click.option(
        "--gap-open", type=float, help="A gap of length k costs open + k * extend.  [default: BLAST's for the scores]"
    ),
    click.option("--gap-extend", type=float, help="Cost of each gap position.  [default: BLAST's for the scores]"),
    click.option("--strand", type=click.Choice(choices.STRANDS), help="Nucleotide strands to align.  [default: both]"),
)

table = compose_decorators(
    click.option("--id-column", metavar="COLUMN", help="The table column that holds the ids.  [default: inferred]"),
    _make_list_option("--use", "COLUMNS", "The only feature columns: comma-separated names or numbers."),
    _make_list_option("--ignore", "COLUMNS", "Columns that are not features."),
    click.option("--transpose", is_flag=True, help="The table's items are its columns."),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns.  [default: inferred]"
    ),
    click.option("--skip-rows", type=click.IntRange(min=0), metavar="N", help="Skip this many rows above the table."),
    click.option("--delimiter", metavar="CHAR", help="A character, tab, comma, semicolon, space.  [default: inferred]"),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark.  [default: inferred]"),
    click.option(
        "--missing",
        type=click.Choice(["error", "drop", "mean"]),
        help="Drop the items that have missing values, or impute each feature's mean.  [default: error]",
    ),
    _make_list_option("--exclude", "ROWS", "Table rows to omit: comma-separated ids or row numbers."),
    click.option("--sheet", metavar="NAME", help="The worksheet.  [default: the one with the most cells]"),
    click.option("--standardize", is_flag=True, help="Scale each column to mean 0 and standard deviation 1."),
    click.option("--metric", type=click.Choice(choices.METRICS), help="Distance between rows.  [default: euclidean]"),
    click.option(
        "--kmer",
        type=click.IntRange(min=1),
        metavar="K",
        help="Compare sequences by their k-mer profiles.  [default where needed: 5; proteins 2]",
    ),
)

aligner = compose_decorators(
    click.option(
        "--aligner",
        type=click.Choice(choices.ALIGNERS),
        help="Smith-Waterman or seed-and-extend.  [default: auto, by job size]",
    ),
    click.option(
        "--sensitivity",
        type=click.Choice(choices.SENSITIVITIES),
        help="Sensitivity of the blast aligner, which it selects.",
    ),
    click.option("--device", type=click.Choice(choices.DEVICES), help="Processor for exact scores.  [default: cpu]"),
    click.option("--scheduler", metavar="ADDRESS", help="Align on the workers of this Dask scheduler."),
    click.option(
        "--work-folder",
        metavar="DIR",
        type=click.Path(),
        help="Checkpoint directory, to resume an interrupted job.  [default for long jobs: beside the output]",
    ),
)

extend = click.option(
    "--extend",
    metavar="FILE",
    type=click.Path(exists=True, path_type=Path),
    help="The .npz matrix of some of the sequences: align only the other pairs.",
)

dissimilarity = compose_decorators(
    click.option(
        "--measure",
        type=click.Choice(choices.MEASURES),
        help="Dissimilarity of sequences.  [default: score; for nj and bme log-score]",
    ),
    click.option(
        "--normalize",
        type=click.Choice(choices.NORMALIZATIONS),
        help="How two self-scores normalise a score.  [default: geometric; nucleotides shorter]",
    ),
    aligner,
    click.option(
        "--max-matrix-gb",
        type=float,
        metavar="GB",
        help=f"A larger matrix is sparse, or not stored, where the method allows.  [default: {choices.MAX_MATRIX_GB}]",
    ),
    scoring,
    input_format,
    click.option("--similarity", is_flag=True, help="INPUT is a matrix or a pair list of similarities."),
    table,
)

# The parameters that `evaluate --stability` also needs, to repeat a clustering.
method_parameters = compose_decorators(
    click.option(
        "--threshold", type=float, metavar="D", help="Merge clusters up to this dissimilarity; for dbscan, the radius."
    ),
    make_cluster_option(
        "--min-points",
        f"the number of items within the radius of a core point.  [default: {choices.MIN_POINTS}]",
        type=click.IntRange(min=1),
        metavar="N",
    ),
    make_cluster_option(
        "--fuzziness", "the membership exponent, above 1.  [default: 2, or lower if needed]", type=float, metavar="M"
    ),
)


def make_identity_options(required: bool) -> Callable[[Command], Command]:
    return compose_decorators(
        click.option(
            "--identity", type=float, metavar="F", required=required, help="The identity cut-off, from 0 to 1."
        ),
        click.option(
            "--identity-over",
            type=click.Choice(choices.IDENTITY_DENOMINATORS),
            help="The denominator of identity.  [default: shorter]",
        ),
        click.option(
            "--coverage", type=float, metavar="F", help="Minimum aligned fraction.  [default: 0; 0.8 with alignment]"
        ),
    )


# The options of `cluster` and `run`.
clustering = compose_decorators(
    click.option("-k", "k", type=click.IntRange(min=1), metavar="N", help="Number of clusters."),
    method_parameters,
    make_cluster_option(
        "--max-singletons", "raise the threshold until at most this fraction are singletons.", type=float, metavar="F"
    ),
    make_identity_options(required=False),
    click.option(
        "--prefer",
        type=click.Choice(choices.REPRESENTATIVE_ORDERS),
        help="Order of representatives.  [default: abundance for reads with duplicates, else length]",
    ),
    click.option(
        "--priority", metavar="FILE", type=click.Path(path_type=Path), help="Ids to consider as representatives first."
    ),
)

coordinate_methods = compose_decorators(
    make_cluster_option(
        "--init", "the initialisation.  [default: k-means++]", type=click.Choice(choices.KMEANS_INIT_METHODS)
    ),
    make_cluster_option(
        "--starts", "the number of initialisations.  [default: by size]", type=click.IntRange(min=1), metavar="N"
    ),
    make_cluster_option(
        "--batch-size", "fit on random mini-batches of this size.", type=click.IntRange(min=1), metavar="N"
    ),
    make_cluster_option(
        "--covariance", "the covariance model.  [default: full]", type=click.Choice(choices.COVARIANCES)
    ),
    make_cluster_option(
        "--grid", "the rows and columns of the map.  [default: by size]", type=_parse_grid, metavar="RxC"
    ),
    make_cluster_option(
        "--epochs", "the passes over the rows.  [default: 10 to 60, by size]", type=click.IntRange(min=1), metavar="N"
    ),
)

reference_labels = compose_decorators(
    click.option("--label", metavar="COLUMN", help="The column of reference labels, in --labels or else in the table."),
    click.option(
        "--labels", metavar="FILE", type=click.Path(path_type=Path), help="A table of ids and reference labels."
    ),
)

supervised = compose_decorators(
    reference_labels,
    click.option(
        "--shrinkage",
        type=make_number_or_keyword_parser("auto", float),
        metavar="S|auto",
        help="Covariance shrinkage, from 0 to 1.",
    ),
)

quote_labels = click.option(
    "--quote-labels", is_flag=True, help="Quote ids with an underscore, for readers that convert it to a space."
)
rooting = compose_decorators(
    click.option(
        "--midpoint", is_flag=True, help="Root at the midpoint of the longest path, as nj and bme do by default."
    ),
    click.option("--outgroup", metavar="ID", multiple=True, help="Root on this item's branch. Repeat it for a clade."),
    click.option("--keep-negative", is_flag=True, help="Retain the negative branch lengths of nj and bme."),
)


def make_method_option(flag: str, registry: MethodRegistry, default_text: str) -> Callable[[Command], Command]:
    """Return an option whose choices and help list the methods of `registry`."""
    descriptions = "; ".join(f"{name}: {method.description}" for name, method in registry.items())
    help_text = f"{descriptions}.  [default: {default_text}]"
    return click.option(flag, type=click.Choice(list(registry)), metavar="NAME", help=help_text)


def make_tree_method_option(flag: str) -> Callable[[Command], Command]:
    return make_method_option(flag, TREE_METHODS, DEFAULT_TREE_METHOD)


def make_cluster_method_option(flag: str) -> Callable[[Command], Command]:
    return make_method_option(flag, CLUSTER_METHODS, f"families for sequences, otherwise {DEFAULT_TREE_METHOD}")
