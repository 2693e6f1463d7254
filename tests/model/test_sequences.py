import numpy as np
import pytest
from Bio.Seq import reverse_complement

from seqclust.io.sequences.reading import as_sequences
from tests.helpers import generate_sequence


@pytest.mark.parametrize("either_strand", [False, True])
@pytest.mark.parametrize("count", [1, 2, 6000])
def test_unique_indices_are_ordered_by_length_then_residues(rng, count, either_strand):
    """Use a small alphabet and short lengths to produce many duplicates and many common prefixes."""
    raw_sequences = [generate_sequence(rng, rng.integers(1, 14), "AT") for _ in range(count)]
    keys = [
        (len(sequence), min(sequence, reverse_complement(sequence)) if either_strand else sequence)
        for sequence in raw_sequences
    ]
    index_by_key = {key: unique_index for unique_index, key in enumerate(sorted(set(keys)))}
    sequences = as_sequences(raw_sequences)
    assert sequences.compute_unique_indices(either_strand=either_strand).tolist() == [index_by_key[key] for key in keys]
    order = rng.permutation(count)
    residues, starts = sequences.gather_residues(order)
    assert list(map(sequences.alphabet.decode, np.split(residues, starts[1:-1]))) == [
        raw_sequences[index] for index in order
    ]
