"""Align queries against the training sequences that a model stores."""

from collections.abc import Iterable

import numpy as np

from seqclust.model.alphabet import Alphabet
from seqclust.model.config.distances import AlignmentConfig
from seqclust.model.hits import SearchHits
from seqclust.model.records import build_sequence_set
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.log import suppress_logging

_MAX_EVALUE = 1e-3


def pack_sequences(sequences: SequenceSet, items: np.ndarray) -> np.ndarray:
    """Return the residues of `items` as one array of ASCII codes, with a space between sequences."""
    return np.frombuffer(" ".join(map(sequences.sequence, items.tolist())).encode(), np.uint8)


def unpack_sequences(packed: np.ndarray) -> list[str]:
    """Invert `pack_sequences`."""
    return packed.tobytes().decode().split()


def build_references(residue_strings: Iterable[str], alphabet: Alphabet) -> SequenceSet:
    """Return a sequence set whose ids are the positions in `residue_strings`."""
    records = ((str(index), residues) for index, residues in enumerate(residue_strings))
    return build_sequence_set(records, alphabet=alphabet.name)


def find_best_hits(queries: SequenceSet, references: SequenceSet, max_hits: int, threads: int | None) -> SearchHits:
    """Return the scores of each query's `max_hits` best references, up to an E-value of 0.001."""
    from seqclust.align.scoring.scheme import get_default_scoring
    from seqclust.align.search import SearchConfig, search_sequences

    packed = queries.packed + references.packed
    ids, letters = (*queries.ids, *references.ids), queries.letters + references.letters
    combined = SequenceSet(ids, ids, letters, queries.alphabet, packed.text, packed.starts)
    scoring, config = get_default_scoring(queries.alphabet), SearchConfig(_MAX_EVALUE, max_hits, "score")
    with suppress_logging():  # of the warning about hits beyond max_hits
        return search_sequences(combined, len(queries), scoring, config, AlignmentConfig(), ExecutionContext(threads))
