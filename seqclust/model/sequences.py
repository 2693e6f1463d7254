"""A set of named sequences, encoded once for the kernels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqclust.model.alphabet import COMPLEMENT, NUCLEOTIDE, Alphabet
from seqclust.model.arrays import as_read_only
from seqclust.model.byte_strings import PackedStrings
from seqclust.model.ids.fasta import ABUNDANCE
from seqclust.model.ids.rules import compute_sorted_indices, take_ids

_PREFIX_LENGTH = 8
_BITS_PER_RESIDUE = 5
_SEQUENCES_PER_CHUNK = 1024  # The temporary arrays of one chunk fit in the CPU cache.
_COMPLEMENT_TABLE = COMPLEMENT.tobytes().ljust(256)


@dataclass(frozen=True, repr=False, eq=False)
class SequenceSet:
    """Sequences of one alphabet, in input order.

    Attributes
    ----------
    ids : tuple of str
        The unique id of each sequence.
    headers : tuple of str
        The original headers.
    letters : PackedStrings
        The original residues, with their case and gaps.
    alphabet : Alphabet
        The protein or the nucleotide alphabet.
    residues : numpy.ndarray
        The concatenated codes of all sequences, without gaps or a final stop.
    starts : numpy.ndarray
        The offsets in `residues`: sequence i is ``residues[starts[i]:starts[i + 1]]``.
    files : tuple of (str, int)
        The name of each input file, and the number of sequences that came from it.
    """

    ids: tuple[str, ...]
    headers: tuple[str, ...]
    letters: PackedStrings
    alphabet: Alphabet
    residues: np.ndarray
    starts: np.ndarray
    files: tuple[tuple[str, int], ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        lengths = f"{self.lengths.min():,} to {self.lengths.max():,} residues"
        return f"SequenceSet({len(self):,} {self.alphabet.name} sequences of {lengths})"

    def get_codes(self, item: int) -> np.ndarray:
        """Return one sequence in the codes of `alphabet`.

        Parameters
        ----------
        item : int
            The index of the sequence.

        Returns
        -------
        numpy.ndarray
            A view of `residues`.
        """
        return self.residues[self.starts[item] : self.starts[item + 1]]

    def sequence(self, item: int) -> str:
        """Return one sequence as it is aligned.

        Parameters
        ----------
        item : int
            The index of the sequence.

        Returns
        -------
        str
            The residues in upper case, with T for U and without gaps.
        """
        return self.alphabet.decode(self.get_codes(item))

    @property
    def packed(self) -> PackedStrings:
        """The `residues` and `starts` as one object."""
        return PackedStrings(self.residues, self.starts)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of residues in each sequence."""
        return np.diff(self.starts)

    @cached_property
    def abundances(self) -> np.ndarray:
        """The ``;size=`` of each header, or 1."""
        if ";size=" not in "".join(self.headers):
            return np.ones(len(self), np.int64)
        return np.array([int(match[1]) if (match := ABUNDANCE.search(header)) else 1 for header in self.headers])

    def gather_residues(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Copy the codes of some sequences into one array.

        Parameters
        ----------
        items : numpy.ndarray
            The indices of the sequences, in the order required.

        Returns
        -------
        residues : numpy.ndarray
            The concatenated codes.
        starts : numpy.ndarray
            The offset of each sequence, and the total length.
        """
        selected = self.packed.take(items)
        return selected.text, selected.starts

    def take(self, items: np.ndarray) -> "SequenceSet":
        """Select a subset of the sequences.

        Parameters
        ----------
        items : numpy.ndarray
            Distinct indices, in the order required.

        Returns
        -------
        SequenceSet
            The selected sequences.
        """
        ids, headers = take_ids(self.ids, items), tuple(map(self.headers.__getitem__, items.tolist()))
        residues, starts = self.gather_residues(items)
        return SequenceSet(ids, headers, self.letters.take(items), self.alphabet, residues, as_read_only(starts))

    @cached_property
    def unique_indices(self) -> np.ndarray:
        """The result of `compute_unique_indices` for the strands as written."""
        return as_read_only(self.compute_unique_indices(either_strand=False))

    def compute_unique_indices(self, *, either_strand: bool) -> np.ndarray:
        """Sort the distinct sequences by length and then by residues.

        Parameters
        ----------
        either_strand : bool
            Whether a nucleotide sequence equals its reverse complement.

        Returns
        -------
        numpy.ndarray
            The index of each sequence in that order. It is equal for identical sequences.
        """
        either_strand = either_strand and self.alphabet is NUCLEOTIDE
        keys = self._compute_sort_keys(either_strand)
        order = np.argsort(keys)
        is_new = np.diff(keys[order], prepend=-1, append=-1) != 0
        tied = np.flatnonzero(~(is_new[:-1] & is_new[1:]))
        runs = np.flatnonzero(is_new[tied])
        for positions in np.split(tied, runs[np.flatnonzero(np.diff(runs // _SEQUENCES_PER_CHUNK)) + 1]):
            items = order[positions]
            unique_indices = self._rank_by_residues(items, either_strand)
            tie_order = np.lexsort((unique_indices, keys[items]))
            order[positions] = items[tie_order]
            is_new[positions[1:]] |= np.diff(unique_indices[tie_order]) != 0
        unique_indices = np.empty(len(self), np.int64)
        unique_indices[order] = np.cumsum(is_new[:-1]) - 1
        return unique_indices

    def _rank_by_residues(self, items: np.ndarray, either_strand: bool) -> np.ndarray:
        index_by_content: dict[bytes, int] = {}  # Most reads are duplicates, which are processed once.
        content_indices = [
            index_by_content.setdefault(view.tobytes(), len(index_by_content)) for view in self.packed.iter_views(items)
        ]
        keys = list(index_by_content)
        if either_strand:
            keys = [min(key, key.translate(_COMPLEMENT_TABLE)[::-1]) for key in keys]
        return compute_sorted_indices(keys)[content_indices]

    def _compute_sort_keys(self, either_strand: bool) -> np.ndarray:
        """Pack the length and the first residues into one integer, which suffices to order most sequences."""
        first_positions, last_positions = self.starts[:-1, None], self.starts[1:, None] - 1
        offsets = np.arange(_PREFIX_LENGTH)
        weights = 1 << _BITS_PER_RESIDUE * offsets[::-1]
        keys = np.empty(len(self), np.int64)
        for start in range(0, len(self), _SEQUENCES_PER_CHUNK):
            chunk = slice(start, start + _SEQUENCES_PER_CHUNK)
            keys[chunk] = self.residues[np.minimum(first_positions[chunk] + offsets, last_positions[chunk])] @ weights
            if either_strand:
                reverse = COMPLEMENT[self.residues[np.maximum(last_positions[chunk] - offsets, first_positions[chunk])]]
                keys[chunk] = np.minimum(keys[chunk], reverse @ weights)
        return np.unique(self.lengths, return_inverse=True)[1] << _BITS_PER_RESIDUE * _PREFIX_LENGTH | keys
