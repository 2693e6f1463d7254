"""Seeded test data and independent oracles."""

import re

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices
from Bio.Seq import reverse_complement

import seqclust as sc

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
BASES = "ACGT"


def generate_sequence(rng, length, symbols=AMINO_ACIDS):
    return "".join(rng.choice(list(symbols), length))


def mutate_sequence(rng, sequence, rate, symbols=AMINO_ACIDS, max_gap_length=6):
    """Apply substitutions at `rate`, and insertions and deletions at a tenth of `rate` each."""
    residues, index = [], 0
    while index < len(sequence):
        draw = rng.random()
        if draw < rate / 10:
            index += int(rng.integers(1, max_gap_length + 1))
        elif draw < rate / 5:
            residues.append(generate_sequence(rng, rng.integers(1, max_gap_length + 1), symbols))
        else:
            residues.append(rng.choice(list(symbols)) if draw < 1.2 * rate else sequence[index])
            index += 1
    return "".join(residues) or symbols[0]


def generate_families(rng, family_count, family_size, length, rate=0.2, symbols=AMINO_ACIDS):
    """Return records with ids such as f0m3, for member 3 of family 0."""
    roots = [generate_sequence(rng, rng.integers(length // 2, length + 1), symbols) for _ in range(family_count)]
    return {
        f"f{family}m{member}": mutate_sequence(rng, root, rate, symbols)
        for family, root in enumerate(roots)
        for member in range(family_size)
    }


def shuffle_records(rng, records):
    return {name: records[name] for name in rng.permutation(list(records)).tolist()}


def write_fasta(path, records):
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in records.items()), encoding="utf-8")
    return path


def to_partition(ids, labels):
    groups = {}
    for name, label in zip(ids, labels, strict=True):
        groups.setdefault(label, set()).add(name)
    return set(map(frozenset, groups.values()))


class Oracle:
    """Biopython's aligner, configured with seqclust's scoring keywords."""

    def __init__(
        self, alphabet="protein", matrix=None, match=2, mismatch=-3, gap_open=None, gap_extend=None, strand="both"
    ):
        is_protein = alphabet == "protein"
        self.both_strands = not is_protein and strand == "both"
        self.gap_open = (11 if is_protein else 5) if gap_open is None else gap_open
        self.gap_extend = (1 if is_protein else 2) if gap_extend is None else gap_extend
        if matrix or is_protein:
            self.matrix = substitution_matrices.load(matrix or "BLOSUM62")
        else:
            scores = np.pad(np.where(np.eye(4), match, mismatch), (0, 1)).astype(float)
            self.matrix = substitution_matrices.Array("ACGTN", 2, scores)
        self.aligner = PairwiseAligner(
            mode="local",
            substitution_matrix=self.matrix,
            open_gap_score=-self.gap_open - self.gap_extend,
            extend_gap_score=-self.gap_extend,
        )

    def score_pair(self, a, b):
        return max(
            self.aligner.score(a, strand) for strand in ([b, reverse_complement(b)] if self.both_strands else [b])
        )

    def rescore_alignment(self, alignment, query, target):
        """Recompute the score of `alignment` from only its CIGAR string, its coordinates and the original sequences."""
        a, b = query[alignment.query_start : alignment.query_end], target[alignment.target_start : alignment.target_end]
        b = reverse_complement(b) if alignment.strand == "-" else b
        total = i = j = 0
        for digits, step in re.findall(r"(\d+)([MID])", alignment.cigar):
            length = int(digits)
            if step == "M":
                total += sum(self.matrix[x][y] for x, y in zip(a[i : i + length], b[j : j + length], strict=True))
            else:
                total -= self.gap_open + length * self.gap_extend
            i, j = i + length * (step != "D"), j + length * (step != "I")
        assert (i, j) == (len(a), len(b))
        assert (alignment.aligned_query.replace("-", ""), alignment.aligned_target.replace("-", "")) == (a, b)
        return total


def load_iris():
    return np.loadtxt(sc.example_path("iris"), delimiter=",", skiprows=1, usecols=range(4))
