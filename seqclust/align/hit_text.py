"""The search columns that require the full alignment path: qseq, sseq, btop, positive and ppos."""

import numpy as np

from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.exact.traceback import COLUMN_ONLY, ROW_ONLY
from seqclust.align.jobs import Hits
from seqclust.model.alphabet import COMPLEMENT, Alphabet

_GAP_CODE = 255
_MAX_SCORE = 2**30  # selects 32-bit lanes


def trace_steps(aligner: ExactAligner, hits: Hits) -> tuple[Hits, np.ndarray]:
    """Realign each hit within its coordinates, because a search stores only the summary counts of each path.

    Parameters
    ----------
    aligner : ExactAligner
        The aligner that holds the sequences.
    hits : Hits
        Alignments that all have paths.

    Returns
    -------
    Hits
        The hits with the new paths and scores. Exact realignment can increase the score of a banded alignment.
    numpy.ndarray
        One row for each alignment column, concatenated over the hits: the gapped codes of the first and the second
        sequence. It is a plain array, so that checkpoints can store it.
    """
    pairs, paths, gapped = hits.pairs, hits.paths.copy(), [np.empty((0, 2), np.uint8)]
    for index, (first, second, minus) in enumerate(zip(pairs.first, pairs.second, pairs.minus, strict=True)):
        row_start, column_start = int(paths[index]["row_start"]), int(paths[index]["column_start"])
        rows = aligner.get_codes(first, minus)[row_start : paths[index]["row_stop"]]
        columns = aligner.get_codes(second)[column_start : paths[index]["column_stop"]]
        path, steps = aligner.trace_codes(rows, columns, min(aligner.costs.max_score * len(columns), _MAX_SCORE))
        operations = np.frombuffer(steps, np.uint8)
        codes = np.full((2, len(steps)), _GAP_CODE, np.uint8)
        codes[0, operations != COLUMN_ONLY] = rows[path["row_start"] : path["row_stop"]]
        codes[1, operations != ROW_ONLY] = columns[path["column_start"] : path["column_stop"]]
        for name, offset in (("row", row_start), ("column", column_start)):
            path[f"{name}_start"] += offset
            path[f"{name}_stop"] += offset
        paths[index] = path
        gapped.append(codes.T)
    return Hits(pairs._replace(scores=paths["score"].astype(pairs.scores.dtype)), hits.traced, paths), np.concatenate(
        gapped
    )


def compute_text_columns(
    aligner: ExactAligner, gapped: list[np.ndarray], minus: np.ndarray, is_query_first: np.ndarray
) -> dict[str, np.ndarray]:
    """Return BLAST's `STEP_COLUMNS` from two rows of `gapped` codes for each hit, with the query on its plus strand."""
    scoring = aligner.scoring
    symbols, complements = _build_code_tables(scoring.alphabet)
    is_positive = np.zeros((_GAP_CODE + 1, _GAP_CODE + 1), bool)
    is_positive[: len(scoring.matrix), : len(scoring.matrix)] = scoring.matrix > 0
    text, positive_counts = np.empty((3, len(gapped)), object), np.zeros(len(gapped), np.int64)
    for index, codes in enumerate(gapped):
        if not is_query_first[index]:
            codes = codes[::-1]
        elif minus[index]:
            codes = complements[codes[:, ::-1]]
        query, target = (symbols[row].tobytes().decode() for row in codes)
        text[:, index] = query, target, _format_btop(query, target, np.flatnonzero(codes[0] != codes[1]).tolist())
        positive_counts[index] = is_positive[codes[0], codes[1]].sum()
    lengths = np.array([codes.shape[1] for codes in gapped], np.int64)
    columns = dict(zip(("qseq", "sseq", "btop"), text, strict=True))
    return columns | {"positive": positive_counts, "ppos": 100 * positive_counts / lengths}


def _build_code_tables(alphabet: Alphabet) -> tuple[np.ndarray, np.ndarray]:
    """Return the symbol and the complement of each code, gaps included."""
    symbols = np.frombuffer(alphabet.symbols.encode().ljust(_GAP_CODE + 1, b"-"), np.uint8)
    return symbols, np.pad(COMPLEMENT, (0, _GAP_CODE + 1 - len(COMPLEMENT)), constant_values=_GAP_CODE)


def _format_btop(query: str, target: str, differences: list[int]) -> str:
    """Return the length of each run of matches, and the two symbols of each other column."""
    parts, run_start = [], 0
    for position in differences:
        parts.append(f"{position - run_start or ''}{query[position]}{target[position]}")
        run_start = position + 1
    return "".join(parts) + str(len(query) - run_start or "")
