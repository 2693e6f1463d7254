"""A table of clusters by samples."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seqclust.errors import DataError
from seqclust.io.tables.xlsx import Columns
from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.ids.rules import compute_sorted_indices
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.log import format_count, format_names, logger

_SAMPLE_TAG = re.compile(r"(?:^|;)(?:sample|barcodelabel)=([^;\s]+)")
# Illumina's software names a file SAMPLE_S1_L001_R1_001: the number in the sample sheet, the lane and the read.
_ILLUMINA_SUFFIX = re.compile(r"(_S\d+|_[ACGT-]{6,}|_\d+(?=_L))(?:_L\d{3})?_R[12]_001(?:\W.*|_.*)?$")
_EXTENSIONS = re.compile(r"(\.(f[an]a?|fas|fasta|fq|fastq|gbk?|txt|gz|bz2|xz|zst))+$", re.IGNORECASE)


def assign_samples(sequences: SequenceSet, separator: str | None = None) -> tuple[list[str], np.ndarray]:
    """Return the sorted names of the samples, and the index of each sequence's sample.

    The sample is the id up to its last `separator`, if that is set; else the value of ``;sample=``; else the file.
    """
    tags, sizes = [_SAMPLE_TAG.search(header) for header in sequences.headers], [1] * len(sequences)
    if separator:
        origin, names = "by id", [_get_id_prefix(header, separator) for header in sequences.headers]
    elif any(tags):
        if None in tags:
            raise DataError(f"record {sequences.ids[tags.index(None)]} has no ;sample= though others do")
        origin, names = "by ;sample=", [tag[1] for tag in tags if tag]
    else:
        files = sequences.files or (("count", len(sequences)),)
        origin = "by file" if len(files) > 1 else "by file (use --sample-separator if the ids name the samples)"
        names, sizes = _derive_sample_names([name for name, _ in files]), [count for _, count in files]
    samples = sorted(set(names))
    logger.info("counts are for %s, %s: %s", format_count(len(samples), "sample"), origin, format_names(samples, 3))
    return samples, np.repeat(compute_sorted_indices(names), sizes)


def _get_id_prefix(header: str, separator: str) -> str:
    name = header.split(None, 1)[0].partition(";")[0]
    if not (prefix := name.rpartition(separator)[0]):
        raise DataError(f"the id {name} has no sample name before sample-separator={separator!r}")
    return prefix


def _derive_sample_names(paths: Sequence[str]) -> list[str]:
    """Return the shortest names that distinguish the samples. All lanes of an Illumina sample share a name."""
    stems = [_EXTENSIONS.sub("", Path(path).name) for path in paths]
    if len(set(stems)) < len(stems):
        return list(paths)
    numbered_names = [_ILLUMINA_SUFFIX.sub(r"\1", stem) for stem in stems]
    names = [_ILLUMINA_SUFFIX.sub("", stem) or stem for stem in stems]
    return names if len(set(names)) == len(set(numbered_names)) else numbered_names


def count_columns(clustering: Clustering, sequences: SequenceSet, sample_separator: str | None = None) -> Columns:
    """Return the summed abundances, with a row for each cluster, named by its representative."""
    samples, sample_indices = assign_samples(sequences, sample_separator)
    is_clustered = clustering.labels != NOISE
    counts = np.zeros((len(samples), clustering.k), np.int64)
    cells = sample_indices[is_clustered], clustering.labels[is_clustered]
    np.add.at(counts, cells, sequences.abundances[is_clustered])
    ids = [clustering.ids[item] for item in clustering.representatives.tolist()]
    return [("id", ids), *zip(samples, counts, strict=True)]
