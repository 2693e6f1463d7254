"""Generated inputs of any size, each written to a directory with its `labels.tsv`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

import seqclust as sc

_CLASS_COUNT = 8


class Dataset(NamedTuple):
    """An input file, its parsed content, the same content as an array for peers, and the true labels."""

    path: Path
    data: Any
    array: Any
    labels: np.ndarray


def generate_table(count: int, directory: Path, width: int = 24) -> Dataset:
    """Generate skewed, correlated counts in unequal classes. `constraints.tsv` holds three of the latent factors."""
    rng = np.random.default_rng(9)
    centers, mixing = rng.normal(size=(_CLASS_COUNT, 6)) * 2, rng.normal(size=(6, width)) / 16
    labels = ((rng.permutation(count) / count) ** 1.5 * _CLASS_COUNT).astype(int)
    latent_factors = centers[labels] + rng.standard_t(6, (count, 6))
    values = rng.poisson(np.exp(2 + 3 * np.tanh(latent_factors @ mixing))).astype(float)
    for name, cells in (("table", values), ("constraints", latent_factors[:, :3]), ("labels", labels[:, None])):
        header = "\t".join(["id", *(f"x{column}" for column in range(cells.shape[1]))])
        numbered, formats = np.column_stack([np.arange(count), cells]), "r%d" + "\t%g" * cells.shape[1]
        np.savetxt(directory / f"{name}.tsv", numbered, formats, header=header, comments="")
    return Dataset(directory / "table.tsv", sc.read_table(directory / "table.tsv"), values, labels)


def generate_wide_table(width: int, directory: Path) -> Dataset:
    return generate_table(100, directory, width)


def generate_matrix(count: int, directory: Path) -> Dataset:
    rows = generate_table(count, directory)
    sc.write_matrix(matrix := sc.dissimilarity(rows.data), directory / "matrix.npz")
    return Dataset(directory / "matrix.npz", matrix, pdist(rows.array), rows.labels)


def _generate_families(
    count: int, directory: Path, residues: bytes, length: int, family_divergence: float, member_divergence: float
) -> Dataset:
    """Generate families of ten sequences.

    The ancestor of each family resamples a fraction `family_divergence` of the positions of one root sequence, and each
    member resamples a fraction `member_divergence` of its ancestor.
    """
    rng, labels = np.random.default_rng(9), np.arange(count) // 10

    def mutate_rows(rows: np.ndarray, fraction: float) -> np.ndarray:
        return np.where(rng.random(rows.shape) < fraction, rng.choice(list(residues), rows.shape), rows)

    ancestors = mutate_rows(np.tile(rng.choice(list(residues), length), (labels[-1] + 1, 1)), family_divergence)
    texts = [
        bytes(row[rng.random(length) > member_divergence / 10].tolist()).decode()
        for row in mutate_rows(ancestors[labels], member_divergence)
    ]
    records = list(enumerate(zip(labels, texts, strict=True)))
    (path := directory / "sequences.fasta").write_text("".join(f">s{index}\n{text}\n" for index, (_, text) in records))
    (directory / "tagged.fasta").write_text(
        "".join(f">s{index};tax=g:{label};\n{text}\n" for index, (label, text) in records)
    )
    (directory / "labels.tsv").write_text("".join(f"s{index}\tg:{label}\n" for index, (label, _) in records))
    return Dataset(path, sc.read_sequences(path), None, labels)


def generate_proteins(count: int, directory: Path) -> Dataset:
    return _generate_families(count, directory, b"ACDEFGHIKLMNPQRSTVWY", 300, 1, 0.1)


def generate_genes(count: int, directory: Path) -> Dataset:
    return _generate_families(count, directory, b"ACGT", 600, 0.15, 0.025)
