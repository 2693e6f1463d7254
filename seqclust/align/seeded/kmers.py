"""Spaced k-mers (Ma, Tromp and Li 2002): a shape such as 1101 selects the residues at the positions of its ones."""

import numpy as np

from seqclust.align.seeded.masking import MASKED
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel

NO_KMER = 2**32 - 1
POSITION_BITS = 32
_CHUNK_SIZE = 4096


def parse_shape(shape: str) -> np.ndarray:
    """Return the offsets of the ones in `shape`."""
    return np.flatnonzero(np.array(list(shape)) == "1")


@inline
def encode_kmers(seed_codes: np.ndarray, offsets: np.ndarray, base: int, kmers: np.ndarray) -> int:
    """Write the k-mer at each position to `kmers`, or `NO_KMER` if it has a masked residue, and return their number."""
    kmer_count = max(0, len(seed_codes) - offsets[-1])
    for index in range(kmer_count):
        kmers[index] = 0
    for k in range(len(offsets)):
        shifted = seed_codes[offsets[k] :]
        for index in range(kmer_count):
            prefix = kmers[index]
            kmer = np.uint32(prefix * np.uint32(base) + shifted[index])
            kmers[index] = kmer | np.uint32(0 - np.uint32((prefix == np.uint32(NO_KMER)) | (shifted[index] == MASKED)))
    return kmer_count


@inline
def hash_kmer(kmer: int) -> int:
    """Return a 16-bit hash of `kmer`, for uniform sampling."""
    return (as_signed(kmer) * 0x9E3779B1 & 0xFFFFFFFF) >> 16


@kernel
def _collect_keys(
    seed_codes: np.ndarray,
    starts: np.ndarray,
    sequences: np.ndarray,
    offsets: np.ndarray,
    base: int,
    min_hash: int,
    max_hash: int,
    keys: np.ndarray,
) -> int:
    kmers, key_count = np.empty(_CHUNK_SIZE, np.uint32), 0
    for sequence in sequences:
        for start in range(starts[sequence], starts[sequence + 1], _CHUNK_SIZE):
            stop = min(start + _CHUNK_SIZE + offsets[-1], starts[sequence + 1])
            for index in range(encode_kmers(seed_codes[start:stop], offsets, base, kmers)):
                keys[as_unsigned(key_count)] = np.uint64(kmers[index]) << np.uint64(POSITION_BITS) | np.uint64(
                    start + index
                )
                key_count += (kmers[index] != NO_KMER) & (
                    as_unsigned(hash_kmer(kmers[index]) - min_hash) < as_unsigned(max_hash - min_hash)
                )
    return key_count


def build_sorted_kmer_keys(
    seed_codes: np.ndarray,
    starts: np.ndarray,
    sequences: np.ndarray,
    shape: str,
    base: int,
    hash_range: tuple[float, float] = (0, 1),
) -> np.ndarray:
    """Return the sorted keys ``kmer << 32 | position`` of `sequences`, for the k-mers whose hash is in `hash_range`.

    `hash_range` is given in fractions of the hash space.
    """
    keys = np.empty((starts[sequences + 1] - starts[sequences]).sum() + 1, np.uint64)  # untouched pages take no memory
    low, high = (round(bound * 2**16) for bound in hash_range)
    keys = keys[: _collect_keys(seed_codes, starts, sequences, parse_shape(shape), base, low, high, keys)]
    keys.sort()
    return keys


def build_position_index(starts: np.ndarray) -> np.ndarray:
    """Return the index of the sequence that contains every 64th position."""
    return (np.searchsorted(starts, np.arange(0, starts[-1], 64), "right") - 1).astype(np.int32)


@inline
def find_item(starts: np.ndarray, position_index: np.ndarray, position: int) -> int:
    """Return the index of the sequence that contains `position`."""
    sequence = as_signed(position_index[as_unsigned(position >> 6)])
    while starts[as_unsigned(sequence + 1)] <= position:
        sequence += 1
    return sequence
