"""The protein and nucleotide alphabets, and the inference of an input's alphabet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from seqclust.errors import DataError
from seqclust.model.byte_strings import PackedStrings

_INVALID = 255
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Alphabet:
    """An alphabet. A residue's code is its index in `symbols`.

    The first `unambiguous_count` symbols each denote one residue. `wildcard` is the unknown residue, which never counts
    as identical, and `synonyms` maps alternative symbols to canonical ones.
    """

    name: str
    symbols: str
    unambiguous_count: int
    wildcard: str
    synonyms: tuple[tuple[str, str], ...]

    def __reduce__(self) -> str:
        """Unpickle as the same object, since alphabets are compared by identity."""
        return self.name.upper()

    @property
    def unambiguous_symbols(self) -> str:
        return self.symbols[: self.unambiguous_count]

    @property
    def wildcard_code(self) -> int:
        return self.symbols.index(self.wildcard)

    def encode_in_place(self, text: bytearray) -> int | None:
        """Convert upper-case symbols to codes. Return the index of the first invalid symbol, or None."""
        table = bytearray([_INVALID] * 256)
        for symbol, canonical_symbol in (*zip(self.symbols, self.symbols, strict=True), *self.synonyms):
            table[ord(symbol)] = self.symbols.index(canonical_symbol)
        for start in range(0, len(text), _CHUNK_BYTES):
            codes = text[start : start + _CHUNK_BYTES].translate(table)
            if _INVALID in codes:
                return start + codes.index(_INVALID)
            text[start : start + _CHUNK_BYTES] = codes
        return None

    def decode_to_ascii(self, codes: np.ndarray) -> np.ndarray:
        return np.frombuffer(self.symbols.encode(), np.uint8)[codes]

    def decode(self, codes: np.ndarray) -> str:
        return self.decode_to_ascii(codes).tobytes().decode()


PROTEIN = Alphabet("protein", "ARNDCQEGHILKMFPSTWYVBZXJUO*", 20, "X", (("?", "X"),))
NUCLEOTIDE = Alphabet("nucleotide", "ACGTRYSWKMBDHVN", 4, "N", (("U", "T"), ("X", "N"), ("?", "N")))
ALPHABETS = {alphabet.name: alphabet for alphabet in (PROTEIN, NUCLEOTIDE)}

# The bases that each nucleotide code stands for (IUPAC), and the code of its complement.
BASES = ("A", "C", "G", "T", "AG", "CT", "CG", "AT", "GT", "AC", "CGT", "AGT", "ACT", "ACG", "ACGT")
COMPLEMENT = np.array([NUCLEOTIDE.symbols.index(symbol) for symbol in "TGCAYRSWMKVHDBN"], np.uint8)

_UNAMBIGUOUS_BASES = b"ACGTUN"
_UNKNOWN_SYMBOLS = b"X?"
_NUCLEOTIDE_CODES = NUCLEOTIDE.symbols.encode() + b"U" + _UNKNOWN_SYMBOLS
_MIN_CERTAIN_NUCLEOTIDE_LENGTH = 30
_COMPLEXITY_KMER_LENGTH = 6
_COMPLEXITY_WINDOW_COUNT = 256
_MIN_REPEAT_GENE_FRACTION = 0.1


def _has_min_base_fraction(chunks: Iterable[bytes], size: int, min_fraction: float = 0.9) -> bool:
    """Return whether `min_fraction` of the residues other than X and ?, of `size` in total, are A, C, G, T, U or N."""
    specified_count, non_base_count = size, 0
    for chunk in chunks:
        non_bases = chunk.translate(None, _UNAMBIGUOUS_BASES)
        specified_non_base_count = len(non_bases.translate(None, _UNKNOWN_SYMBOLS))
        specified_count, non_base_count = (
            specified_count - len(non_bases) + specified_non_base_count,
            non_base_count + specified_non_base_count,
        )
        if specified_count - non_base_count < min_fraction * specified_count:
            return False
    return specified_count > 0


def _is_mostly_bases(sequence: bytes) -> bool:
    return _has_min_base_fraction([sequence], len(sequence))


def _has_only_nucleotide_codes(residues: bytes) -> bool:
    return not residues.translate(None, _NUCLEOTIDE_CODES)


def _has_gene_complexity(residues: bytes) -> bool:
    """Return whether most unambiguous 6-mers are distinct. A repeat protein such as (ANTCC)n or (GAT)n has few."""
    runs = re.findall(rb"[ACGTU]+", residues)
    length = _COMPLEXITY_KMER_LENGTH
    kmers = (run[start : start + length] for run in runs for start in range(len(run) - length + 1))
    required_count = min(len(residues) - residues.count(b"N") - length + 1, _COMPLEXITY_WINDOW_COUNT) // 2
    distinct_kmers = set()
    for kmer in kmers:
        distinct_kmers.add(kmer)
        if len(distinct_kmers) > required_count:
            return True
    return False


def _iter_certain_nucleotide_items(sequences: PackedStrings) -> Iterator[int]:
    """Yield the indices of sequences that cannot be proteins. Repeats of bases count only if they are frequent."""
    is_code = np.isin(np.arange(256), list(_NUCLEOTIDE_CODES))
    items = np.flatnonzero(np.diff(sequences.starts) >= _MIN_CERTAIN_NUCLEOTIDE_LENGTH)
    for position in range(_MIN_CERTAIN_NUCLEOTIDE_LENGTH):  # a short prefix rules out nearly every protein
        items = items[is_code[sequences.text[sequences.starts[items] + position]]]
    repeat_count = 0
    for item in items.tolist():
        if (
            _has_only_nucleotide_codes(residues := sequences[item])
            and _is_mostly_bases(residues)
            and len({*residues} & {*b"ACGTU"}) >= 3
        ):
            is_unambiguous = not residues.translate(None, b"ACGTU")
            repeat_count += is_unambiguous
            if _has_gene_complexity(residues) or (
                is_unambiguous and repeat_count >= _MIN_REPEAT_GENE_FRACTION * len(sequences)
            ):
                yield item


def _iter_chunks(text: np.ndarray) -> Iterator[bytes]:
    return (text[start : start + _CHUNK_BYTES].tobytes() for start in range(0, len(text), _CHUNK_BYTES))


def infer_alphabet(ids: Sequence[str], sequences: PackedStrings) -> Alphabet:
    """Infer one alphabet for the whole input, since a single peptide such as GTGGA is ambiguous."""
    text = sequences.text
    if all(map(_has_only_nucleotide_codes, _iter_chunks(text))):
        return NUCLEOTIDE if _has_min_base_fraction(_iter_chunks(text), len(text), 0.5) else PROTEIN
    protein_index = next(
        (
            index
            for index, sequence in enumerate(sequences)
            if not _has_only_nucleotide_codes(sequence) and not _is_mostly_bases(sequence)
        ),
        None,
    )
    if protein_index is None:
        return NUCLEOTIDE  # nucleotides with an invalid symbol, which encoding reports
    nucleotide_index = next(_iter_certain_nucleotide_items(sequences), None)
    if (
        nucleotide_index is None
        and _has_min_base_fraction(_iter_chunks(text), len(text))
        and 2 * sum(b"L" in sequence for sequence in sequences) < len(ids)
    ):
        nucleotide_index = next(
            (index for index, sequence in enumerate(sequences) if not sequence.translate(None, _UNAMBIGUOUS_BASES)),
            None,
        )
    if nucleotide_index is not None:
        examples = f"nucleotides ({ids[nucleotide_index]}) and proteins ({ids[protein_index]})"
        raise DataError(f"the input mixes {examples}: separate them, or set the alphabet")
    return PROTEIN
