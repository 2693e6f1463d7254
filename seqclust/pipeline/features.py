"""Convert input to coordinates, and record the conversion so that it can be applied to new items."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from seqclust.errors import DataError, UsageError, reject_options
from seqclust.io.sequences.reading import SequencesLike, as_sequences
from seqclust.io.tables.reading import as_table, is_frame
from seqclust.model.classifier import FeatureSpace
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.inputs import InputConfig, TableConfig
from seqclust.model.dataset import Dataset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.numeric.columns import is_constant
from seqclust.pipeline.inputs import InputLike, is_numeric_data, load_input
from seqclust.runtime.log import format_names, logger

_MIN_CERTAIN_ALPHABET_LENGTH = 30  # a shorter peptide can consist of nucleotide codes


class Features(FeatureSpace):
    """A feature space that converts any input to its coordinates."""

    def transform_input(self, data: InputLike, threads: int | None = None) -> Table:
        """Load new items, and return their coordinates in this space."""
        items = load_new_items(self, data)
        if isinstance(items, SequenceSet):
            from seqclust.numeric.kmers import compute_kmer_profiles

            items = compute_kmer_profiles(items, self.kmer, counts=self.counts, threads=threads)
        return self.apply_scaling(items)


def load_new_items(features: FeatureSpace, data: InputLike, config: InputConfig = InputConfig()) -> Table | SequenceSet:
    """Load items for a model: sequences in the alphabet of `features`, or a table with its columns."""
    if features.alphabet is None:
        if config.input_format is None:
            return _load_matching_table(features, data, config.table)
        if not isinstance(table := load_input(data, config), Table):
            raise DataError(f"the model was trained on a table, but input-format is {config.input_format}")
        return _load_matching_table(features, table, TableConfig())
    if not isinstance(dataset := load_input(data, config), SequenceSet):
        raise DataError("the model was trained on sequences, but the new items are not sequences")
    if dataset.alphabet.name != features.alphabet and dataset.lengths.max() >= _MIN_CERTAIN_ALPHABET_LENGTH:
        raise DataError(
            f"the model was trained on {features.alphabet}s, but the new items are {dataset.alphabet.name}s"
        )
    return as_sequences(dataset, alphabet=features.alphabet)


def _load_matching_table(features: FeatureSpace, data: Any, config: TableConfig) -> Table:
    """Load a table with the columns of `features`, matched by name where both have names and else by position."""
    has_names = isinstance(data, str | os.PathLike) or is_frame(data) or getattr(data, "has_column_names", False)
    if features.columns and has_names and not (isinstance(data, Table) and data.columns == features.columns):
        try:
            if config.transpose:  # `use` would name the columns of the file, which are items
                data, config = as_table(data, config), TableConfig()
            table = as_table(data, replace(config, use=features.columns))
        except UsageError as error:
            raise DataError(f"the new items do not fit the model: {error}") from None
    else:
        is_one_item = not has_names and np.shape(data) == (features.width,)
        table = as_table([data] if is_one_item else data, config)
    if table.shape[1] != features.width:
        raise DataError(f"the model takes {features.width:,} numeric columns, not {table.shape[1]:,}")
    return table


def standardize_table(table: Table, features: Features) -> tuple[Table, Features]:
    """Scale each column to mean 0 and standard deviation 1 (over n - 1, as in R). Constant columns become 0."""
    values, constant = table.values[table.order], is_constant(table.values)
    if constant.any() and features.kmer is None:
        logger.info(
            "constant, so standardised to 0: %s",
            format_names([table.columns[index] for index in np.flatnonzero(constant)]),
        )
    center = np.where(constant, values[0], values.mean(axis=0))
    values -= center
    scale = np.where(constant, 1, np.sqrt(np.einsum("ij,ij->j", values, values) / max(len(table) - 1, 1)))
    np.subtract(table.values, center, out=values)
    values /= scale
    return table.replace_values(values), replace(features, centre=center, scale=scale)


def load_measurements(data: InputLike, label: str | None = None) -> Dataset:
    """Load `data` as `load_input` does, except that a numeric array of any shape is a table and never a matrix."""
    return load_input(as_table(data) if is_numeric_data(data) else data, label=label)


def compute_coordinates(
    data: InputLike,
    *,
    standardize: bool = False,
    kmer: int | None = None,
    counts: bool = False,
    threads: int | None = None,
) -> tuple[Table, Features]:
    """Return a table, or the k-mer profiles of sequences, with the feature space that describes it."""
    dataset = load_measurements(data)
    if isinstance(dataset, DissimilarityMatrix):
        raise UsageError("this method needs a table or sequences, not a matrix: 'ordinate --method pcoa' makes one")
    if isinstance(dataset, Table):
        reject_options("to a table", kmer=kmer)
        if not dataset.shape[1]:
            raise DataError("the table has no column of numbers")
        table, features = dataset, Features(dataset.shape[1], dataset.columns if dataset.has_column_names else ())
    else:
        from seqclust.numeric.kmers import compute_kmer_profiles, get_default_kmer_length

        kmer = get_default_kmer_length(dataset) if kmer is None else kmer
        logger.info("sequences are compared by their %d-mer profiles", kmer)
        table = compute_kmer_profiles(dataset, kmer, counts=counts, threads=threads)
        features = Features(table.shape[1], (), dataset.alphabet.name, kmer, counts)
    return standardize_table(table, features) if standardize else (table, features)


@document_options
def kmer_profiles(
    sequences: SequencesLike,
    k: int | None = None,
    *,
    counts: bool = False,
    alphabet: str | None = None,
    threads: int | None = None,
) -> Table:
    """Compute the k-mer frequencies of each sequence.

    A nucleotide k-mer and its reverse complement share a column. K-mers with an ambiguous residue are skipped.

    Parameters
    ----------
    sequences : path, SequenceSet, mapping or iterable
        The sequences.
    k : int, optional
        The k-mer length. The default is 5 for nucleotides and 2 for proteins.
    counts : bool
        Whether to return counts instead of relative frequencies.
    {options}

    Returns
    -------
    Table
        One row for each sequence and one column for each k-mer.

    Raises
    ------
    DataError
        If a sequence has no unambiguous k-mer, or the table does not fit in memory.
    UsageError
        If `k` is below 1, or above 12 for nucleotides or 5 for proteins.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.kmer_profiles(["AACGNT"], 1, counts=True).values
    array([[3., 2.]])
    """
    from seqclust.numeric.kmers import compute_kmer_profiles

    return compute_kmer_profiles(as_sequences(sequences, alphabet=alphabet), k, counts=counts, threads=threads)
