from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from seqclust.cli import options, outputs
from seqclust.errors import reject_options
from seqclust.pipeline.methods.ordination import ORDINATION_METHODS

_MAX_LOGGED_AXES = 4


@click.command()
@options.inputs
@outputs.output
@options.make_method_option("--method", ORDINATION_METHODS, "by the input, as above")
@click.option("--axes", type=click.IntRange(min=1), metavar="N", help="Number of axes.  [default: all; nmds 2]")
@outputs.make_output_option("--loadings", "Write the variables' coordinates here.")
@outputs.make_output_option("--biplot", "Write the constraints' arrows here.")
@outputs.make_output_option("--centroids", "Write the centroids of their categories here.")
@outputs.make_output_option("--summary", "Write eigenvalues, explained fractions, stress and the test here, as JSON.")
@click.option(
    "--constraints", metavar="FILE", type=click.Path(path_type=Path), help="Explanatory variables, matched by id."
)
@click.option("--terms", metavar="COLUMNS", help="Comma-separated columns of --constraints.  [default: all]")
@click.option(
    "--permutations",
    type=click.IntRange(min=0),
    metavar="N",
    help="Permutations in the test of the constraints.  [default: 999]",
)
@click.option(
    "--scaling", type=click.IntRange(1, 3), help="As in vegan: 1 sites, 2 species, 3 symmetric.  [default: 2; pca none]"
)
@click.option(
    "--starts", type=click.IntRange(min=1), metavar="N", help="Initialisations of nmds.  [default: 1 to 40, by size]"
)
@outputs.make_plot_options("biplot", "scree")
@click.option(
    "--groups",
    metavar="FILE|COLUMN",
    type=click.Path(path_type=Path),
    help="Labels to colour by.  [default: the labels]",
)
@options.supervised
@options.dissimilarity
@options.common
def ordinate(
    inputs: tuple[Path, ...],
    output: str | None,
    loadings: str | None,
    biplot: str | None,
    centroids: str | None,
    summary: str | None,
    plot: str | None,
    plot_kind: str | None,
    groups: Path | None,
    **command_options: Any,
) -> None:
    """Project the items onto a few axes.

    INPUT is a table, sequence files or, for pcoa and nmds, a saved matrix. The default method is pca for a table,
    pcoa for sequences, a matrix or a --metric, rda with --constraints, and lda with labels.

    \b
    Examples:
      seqclust ordinate iris.csv --standardize -o scores.tsv --loadings loadings.tsv
      seqclust ordinate iris.csv -o scores.tsv --plot biplot.png --groups Species
      seqclust ordinate counts.tsv --method nmds --metric braycurtis
      seqclust ordinate counts.tsv --method cca --constraints sites.tsv --terms pH,Management
    """
    from seqclust.io.results.ordinations import write_ordination
    from seqclust.io.streams.output import atomic_outputs
    from seqclust.model.config.analysis import AnalysisConfig
    from seqclust.model.config.methods import OrdinationConfig
    from seqclust.numeric.parallel import limit_blas_threads
    from seqclust.pipeline.ordination import compute_ordination, load_with_groups
    from seqclust.runtime.log import format_names, logger

    if plot is None or plot_kind == "scree":
        reject_options("without a biplot", groups=groups)
    config, ordination_config = AnalysisConfig.parse(command_options), OrdinationConfig.parse(command_options)
    dataset, labels, color_labels = load_with_groups(
        inputs, command_options["label"], groups, config.input, ordination_config
    )
    if plot is not None and ordination_config.method not in (None, "lda"):
        labels = None  # they only colour the plot
    with limit_blas_threads(config.execution.threads):
        ordination = compute_ordination(dataset, config, replace(ordination_config, labels=labels))
    if ordination.stress is not None:
        logger.info("stress %.5f", ordination.stress)
    else:
        rows = zip(ordination.axes, ordination.eigenvalues, ordination.explained, strict=True)
        descriptions = [f"{axis} {eigenvalue:.6g} ({fraction:.1%})" for axis, eigenvalue, fraction in rows]
        logger.info("eigenvalues: %s", format_names(descriptions, _MAX_LOGGED_AXES))
    if ordination.test is not None:
        logger.info("permutation test of all constraints: F = %.5g, p = %.3g in %d permutations", *ordination.test)
    with atomic_outputs():
        if plot is not None:
            import seqclust as sc

            sc.save_plot(
                sc.plot_scree(ordination) if plot_kind == "scree" else sc.plot_biplot(ordination, color_labels), plot
            )
        write_ordination(ordination, output, loadings=loadings, biplot=biplot, centroids=centroids, summary=summary)
