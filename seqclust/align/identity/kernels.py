"""The compiled loops of `seqclust.align.identity.definition`.

A residue is *masked* if it is known and aligned to an unknown one. Rows are the first sequence, columns the second.
"""

import numpy as np

from seqclust.align.exact.lanes import TABLE_SIZE
from seqclust.align.exact.recurrence import KernelScoring, PackedSequences, get_codes, get_length
from seqclust.align.exact.traceback import PathRecord
from seqclust.align.identity.fragments import MAX_FRAGMENT_LENGTH
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel

SIMILAR_LENGTH_RATIO = 2 / 3  # rounded down in binary, so that an exact 2:3 qualifies
MAX_OVERHANG_MISMATCHES = 10  # an overhang with more is accepted only if at least half of it is identical
MAX_DIAGONAL_LENGTH = 40  # up to this length, a sequence is also compared on every diagonal

# The rows of the `counts` array, in the order of `IdentityCounts`.
COUNT_FIELDS = range(7)
_IDENTICAL, _ROW_LENGTH, _COLUMN_LENGTH, _ALIGNED_IDENTICAL, _ALIGNED_COLUMNS, _ROW_ALIGNED, _COLUMN_ALIGNED = (
    COUNT_FIELDS
)


def count_unknown_residues(residues: np.ndarray, starts: np.ndarray, wildcard: int) -> np.ndarray:
    """Return the number of `wildcard` codes in each sequence ``residues[starts[i]:starts[i + 1]]``."""
    return _count_code(residues, starts, np.uint8(wildcard))


@inline
def _count_in_range(codes: np.ndarray, start: int, stop: int, code: int) -> int:
    count = 0
    for index in range(as_unsigned(start), as_unsigned(stop)):
        count += codes[index] == code
    return count


@kernel
def _count_code(residues: np.ndarray, starts: np.ndarray, code: np.uint8) -> np.ndarray:
    counts = np.empty(len(starts) - 1, np.int64)
    for item in range(len(counts)):
        counts[item] = _count_in_range(residues, starts[item], starts[item + 1], as_signed(code))
    return counts


@kernel
def sum_residue_weights(residues: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the sum of ``weights[code]`` over each sequence, with weights rounded down to multiples of 1/256."""
    sums, fixed_point = np.empty(len(starts) - 1), np.empty(len(weights), np.int64)
    for code in range(len(weights)):
        fixed_point[code] = np.floor(256 * weights[code])
    for item in range(len(sums)):
        total = 0
        for index in range(as_unsigned(starts[item]), as_unsigned(starts[item + 1])):
            total += fixed_point[residues[index]]
        sums[item] = total / 256
    return sums


@kernel
def bound_scores(
    first: np.ndarray,
    second: np.ndarray,
    known_lengths: np.ndarray,
    unknown_counts: np.ndarray,
    any_length_scores: np.ndarray,
    similar_length_scores: np.ndarray,
    unknown_penalty: int,
) -> np.ndarray:
    """Return the score bound of each pair's shorter sequence, lowered for the unknown residues of the pair.

    `unknown_penalty` is the most that a column with an unknown residue can cost.
    """
    bounds = np.empty(len(first))
    for pair in range(len(first)):
        shorter, longer = as_unsigned(second[pair]), as_unsigned(first[pair])
        if known_lengths[longer] < known_lengths[shorter]:
            shorter, longer = longer, shorter
        is_similar = known_lengths[shorter] >= SIMILAR_LENGTH_RATIO * known_lengths[longer]
        is_fragment = known_lengths[shorter] <= MAX_FRAGMENT_LENGTH
        scores = similar_length_scores if is_similar or is_fragment else any_length_scores
        bounds[pair] = scores[shorter]
        if unknown_counts[shorter] or unknown_counts[longer]:
            for item, other in ((shorter, longer), (longer, shorter)):  # masking can make either the shorter
                if unknown_counts[item] > known_lengths[item] or unknown_counts[other] > known_lengths[other]:
                    bounds[pair] = np.inf
                    break
                masked = min(unknown_counts[other], known_lengths[item] / 2)
                penalty = (masked + unknown_counts[item]) * unknown_penalty
                bounds[pair] = max(min(bounds[pair], scores[item] * (1 - masked / known_lengths[item]) - penalty), 1)
    return bounds


@inline
def _compare_ungapped(
    rows: np.ndarray, columns: np.ndarray, row: int, column: int, length: int, wildcard: int
) -> tuple[int, int, int, int]:
    """Return the identical columns, mismatches, masked rows and masked columns of a diagonal segment."""
    identical = compared = known_rows = known_columns = 0
    for offset in range(length):
        a, b = rows[as_unsigned(row + offset)], columns[as_unsigned(column + offset)]
        identical += (a == b) & (a != wildcard)
        compared += (a != wildcard) & (b != wildcard)
        known_rows += a != wildcard
        known_columns += b != wildcard
    return identical, compared - identical, known_rows - compared, known_columns - compared


@inline
def _locate_overhang(rows: np.ndarray, columns: np.ndarray, path: PathRecord, is_right: int) -> tuple[int, int, int]:
    """Return the first row, first column and length of the diagonal from one end of `path` to a sequence's end."""
    if is_right:
        length = min(len(rows) - path.row_stop, len(columns) - path.column_stop)
        return as_signed(path.row_stop), as_signed(path.column_stop), length
    length = as_signed(min(path.row_start, path.column_start))
    return path.row_start - length, path.column_start - length, length


@inline
def _locate_unknown_run(
    rows: np.ndarray, columns: np.ndarray, path: PathRecord, is_right: int, wildcard: int
) -> tuple[int, int, int]:
    """Like `_locate_overhang`, for the columns with an unknown residue that directly adjoin `path`."""
    row, column, length = _locate_overhang(rows, columns, path, is_right)
    run_length = 0
    while run_length < length:
        offset = run_length if is_right else length - 1 - run_length
        if rows[row + offset] != wildcard and columns[column + offset] != wildcard:
            break
        run_length += 1
    skipped = 0 if is_right else length - run_length
    return row + skipped, column + skipped, run_length


@inline
def _floor_length(known_length: int, masked: int) -> int:
    """Return the comparable length, at least half of `known_length`, so that a small known overlap is no match."""
    return max(known_length - masked, (known_length + 1) // 2, 1)


@inline
def _use_best_diagonal(
    rows: np.ndarray,
    columns: np.ndarray,
    known_rows: int,
    known_columns: int,
    wildcard: int,
    threshold: float,
    counts: np.ndarray,
) -> bool:
    """Replace `counts` by those of the best diagonal that reaches `threshold` and exceeds their identity."""
    max_mismatches = int((1 - threshold) * min(len(rows), len(columns)))
    min_overlap, is_replaced = int(threshold * min(known_rows, known_columns) / 2), False
    for diagonal in range(min_overlap - len(rows), len(columns) - min_overlap + 1):
        row, column = max(-diagonal, 0), max(diagonal, 0)
        length, mismatches = min(len(rows) - row, len(columns) - column), 0
        for offset in range(length):
            a, b = rows[as_unsigned(row + offset)], columns[as_unsigned(column + offset)]
            mismatches += (a != b) & (a != wildcard) & (b != wildcard)
            if mismatches > max_mismatches:
                break
        if mismatches > max_mismatches:
            continue
        identical, mismatches, masked_rows, masked_columns = _compare_ungapped(
            rows, columns, row, column, length, wildcard
        )
        row_length, column_length = _floor_length(known_rows, masked_rows), _floor_length(known_columns, masked_columns)
        shorter, best_shorter = min(row_length, column_length), min(counts[_ROW_LENGTH], counts[_COLUMN_LENGTH])
        if identical >= threshold * shorter and identical * best_shorter > counts[_IDENTICAL] * shorter:
            counts[_IDENTICAL] = counts[_ALIGNED_IDENTICAL] = identical
            counts[_ROW_LENGTH], counts[_COLUMN_LENGTH] = row_length, column_length
            counts[_ALIGNED_COLUMNS] = counts[_ROW_ALIGNED] = counts[_COLUMN_ALIGNED] = identical + mismatches
            is_replaced = True
    return is_replaced


@inline
def _is_accepted_overhang(identical: int, mismatches: int) -> bool:
    return mismatches <= max(identical, MAX_OVERHANG_MISMATCHES)


@inline
def _add_path_counts(
    rows: np.ndarray, columns: np.ndarray, path: PathRecord, wildcard: int, has_unknown: bool, counts: np.ndarray
) -> None:
    """Add the residues within `path` to every field of `counts` except the lengths."""
    unknown_rows = _count_in_range(rows, path.row_start, path.row_stop, wildcard) if has_unknown else 0
    unknown_columns = _count_in_range(columns, path.column_start, path.column_stop, wildcard) if has_unknown else 0
    counts[_IDENTICAL] += path.identical
    counts[_ALIGNED_IDENTICAL] += path.identical
    counts[_ALIGNED_COLUMNS] += path.length - unknown_rows - unknown_columns + path.both_unknown
    counts[_ROW_ALIGNED] += path.row_stop - path.row_start - unknown_rows - path.masked_rows
    counts[_COLUMN_ALIGNED] += path.column_stop - path.column_start - unknown_columns - path.masked_columns


@inline
def _set_lengths(
    known_rows: int, known_columns: int, masked_rows: int, masked_columns: int, counts: np.ndarray
) -> None:
    counts[_ROW_LENGTH] = max(_floor_length(known_rows, masked_rows), counts[_ROW_ALIGNED], counts[_IDENTICAL])
    counts[_COLUMN_LENGTH] = max(
        _floor_length(known_columns, masked_columns), counts[_COLUMN_ALIGNED], counts[_IDENTICAL]
    )


@kernel
def count_segment(
    rows: np.ndarray, columns: np.ndarray, path: PathRecord, wildcard: int, counts: np.ndarray
) -> tuple[int, int, int, int]:
    """Add `path` and its accepted overhangs to `counts`, and return their row and column ranges.

    The length fields of `counts` accumulate the masked residues, until `convert_masked_counts` is called.
    """
    _add_path_counts(rows, columns, path, wildcard, True, counts)
    counts[_ROW_LENGTH] += path.masked_rows
    counts[_COLUMN_LENGTH] += path.masked_columns
    left = right = 0
    for is_right in range(2):
        row, column, length = _locate_overhang(rows, columns, path, is_right)
        identical, mismatches, masked_rows, masked_columns = _compare_ungapped(
            rows, columns, row, column, length, wildcard
        )
        if _is_accepted_overhang(identical, mismatches):
            counts[_IDENTICAL] += identical
            counts[_ROW_LENGTH] += masked_rows
            counts[_COLUMN_LENGTH] += masked_columns
            left, right = (left, length) if is_right else (length, right)
    return path.row_start - left, path.row_stop + right, path.column_start - left, path.column_stop + right


@kernel
def convert_masked_counts(known_rows: int, known_columns: int, counts: np.ndarray) -> None:
    """Replace the masked residues that `count_segment` accumulated in `counts` by the comparable lengths."""
    _set_lengths(known_rows, known_columns, counts[_ROW_LENGTH], counts[_COLUMN_LENGTH], counts)


@kernel
def count_pairs(
    packed: PackedSequences,
    costs: KernelScoring,
    known_lengths: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    diagonal_thresholds: np.ndarray,
    segment_starts: np.ndarray,
    segment_minus: np.ndarray,
    path_indices: np.ndarray,
    paths: np.ndarray,
    all_counts: np.ndarray,
    minus: np.ndarray,
) -> None:
    """Fill column k of `all_counts` for each traced pair k, and set ``minus[k]`` where a diagonal replaces its path.

    ``paths[path_indices[segment]]`` is the path of an alignment; the index is -1 without a traceback.
    """
    wildcard, last_item = costs.wildcard, 2 * len(known_lengths) - 1
    runs = np.empty((2 * len(paths), 2), np.int64)  # the column ranges of a pair's unknown runs counted so far
    for pair in range(len(first)):
        start, stop, counts = segment_starts[pair], segment_starts[pair + 1], all_counts[:, pair]
        columns, row_count = get_codes(packed, second[pair]), get_length(packed, first[pair])
        known_rows, known_columns = known_lengths[first[pair]], known_lengths[second[pair]]
        if path_indices[start] < 0 or 2 * known_rows < row_count or 2 * known_columns < len(columns):
            continue
        has_unknown = known_rows < row_count or known_columns < len(columns)
        masked_rows = masked_columns = run_count = 0
        for segment in range(start, stop):
            if path_indices[segment] < 0 or paths[path_indices[segment]].score == 0:
                continue
            path = paths[path_indices[segment]]
            rows = get_codes(packed, last_item - first[pair] if segment_minus[segment] else first[pair])
            _add_path_counts(rows, columns, path, wildcard, has_unknown, counts)
            masked_rows, masked_columns = masked_rows + path.masked_rows, masked_columns + path.masked_columns
            for is_right in range(2):
                is_accepted, overhang = False, (0, 0, 0, 0)
                if stop - start == 1:  # the overhang of one segment of a genome could overlap another segment
                    row, column, length = _locate_overhang(rows, columns, path, is_right)
                    overhang = _compare_ungapped(rows, columns, row, column, length, wildcard)
                    is_accepted = _is_accepted_overhang(overhang[0], overhang[1])
                if has_unknown and not is_accepted:
                    row, column, length = _locate_unknown_run(rows, columns, path, is_right, wildcard)
                    overhang = _compare_ungapped(rows, columns, row, column, length, wildcard)
                    is_accepted = length > 0
                    for run in range(run_count if is_accepted else 0):  # two segments can adjoin the same run
                        is_accepted &= (runs[run, 1] <= column) | (column + length <= runs[run, 0])
                    runs[run_count, 0], runs[run_count, 1] = column, column + length
                    run_count += is_accepted
                if is_accepted:
                    counts[_IDENTICAL] += overhang[0]
                    masked_rows, masked_columns = masked_rows + overhang[2], masked_columns + overhang[3]
        _set_lengths(known_rows, known_columns, masked_rows, masked_columns, counts)
        if min(row_count, len(columns)) <= MAX_DIAGONAL_LENGTH and diagonal_thresholds[pair] <= 1:
            for strand in range((len(packed.starts) - 1) // len(known_lengths)):
                rows = get_codes(packed, last_item - first[pair] if strand else first[pair])
                threshold = diagonal_thresholds[pair]
                if _use_best_diagonal(rows, columns, known_rows, known_columns, wildcard, threshold, counts):
                    minus[pair] = strand == 1


@inline
def fill_match_masks(pattern: np.ndarray, wildcard: int, masks: np.ndarray) -> None:
    """Set bit i of ``masks[code]`` where residue i of `pattern` (at most 64 long) or `code` is equal or unknown."""
    for code in range(TABLE_SIZE):
        masks[code] = 0
    for index in range(len(pattern)):
        masks[pattern[index]] |= np.uint64(1) << np.uint64(index)
    unknown_bits, all_bits = masks[wildcard], np.uint64(0)
    for code in range(TABLE_SIZE):
        all_bits |= masks[code]
        masks[code] |= unknown_bits
    masks[wildcard] = all_bits


@inline
def count_zero_bits(word: np.uint64) -> int:
    """Return the number of zero bits in a 64-bit word."""
    count, word = 0, ~word
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count
