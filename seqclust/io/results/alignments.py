"""Pairwise alignments as a text display or as TSV."""

from collections.abc import Iterable, Iterator

from seqclust.model.alignment import Alignment

_LINE_WIDTH = 60
_MIDLINE_SYMBOLS = str.maketrans("=XID", "|.  ")
_COLUMNS = (
    "query target score strand identity query_coverage target_coverage "
    "query_start query_end target_start target_end cigar"
)


def _to_one_based_start(alignment: Alignment, start: int) -> int:
    return start + 1 if alignment.steps else 0


def iter_alignment_tsv_lines(alignments: Iterable[Alignment]) -> Iterator[str]:
    """Yield TSV lines, with 1-based inclusive coordinates."""
    yield _COLUMNS.replace(" ", "\t")
    for alignment in alignments:
        fractions = (
            f"{fraction:.4f}" for fraction in (alignment.identity, alignment.query_coverage, alignment.target_coverage)
        )
        coordinates = (
            _to_one_based_start(alignment, alignment.query_start),
            alignment.query_end,
            _to_one_based_start(alignment, alignment.target_start),
            alignment.target_end,
        )
        yield "\t".join(
            map(
                str,
                (
                    alignment.query,
                    alignment.target,
                    alignment.score,
                    alignment.strand,
                    *fractions,
                    *coordinates,
                    alignment.cigar or "*",
                ),
            )
        )


def iter_alignment_text_lines(alignments: Iterable[Alignment]) -> Iterator[str]:
    """Yield a summary and a BLAST-style display of each alignment."""
    for alignment in alignments:
        yield f"Query   {alignment.query} ({alignment.query_length} residues)"
        yield f"Target  {alignment.target} ({alignment.target_length} residues)"
        if not alignment.steps:
            yield "Score 0: nothing aligns\n"
            continue
        yield (
            f"Score {alignment.score}, identity {alignment.steps.count('=')}/{len(alignment.steps)} "
            f"({alignment.identity:.1%}), coverage {alignment.query_coverage:.1%} of query and "
            f"{alignment.target_coverage:.1%} of target, strand {alignment.strand}"
        )
        yield f"CIGAR {alignment.cigar}\n"
        yield from _iter_alignment_blocks(alignment)


def _iter_alignment_blocks(alignment: Alignment) -> Iterator[str]:
    digits = len(str(max(alignment.query_end, alignment.target_end)))
    direction = 1 if alignment.strand == "+" else -1
    query_position, target_position = (
        alignment.query_start + 1,
        alignment.target_start + 1 if direction == 1 else alignment.target_end,
    )
    for start in range(0, len(alignment.steps), _LINE_WIDTH):
        query, steps, target = (
            text[start : start + _LINE_WIDTH]
            for text in (alignment.aligned_query, alignment.steps, alignment.aligned_target)
        )
        query_next = query_position + len(query) - query.count("-")
        target_next = target_position + direction * (len(target) - target.count("-"))
        yield f"Query   {query_position:>{digits}} {query} {query_next - 1}"
        yield f"        {'':>{digits}} {steps.translate(_MIDLINE_SYMBOLS)}".rstrip()
        yield f"Target  {target_position:>{digits}} {target} {target_next - direction}\n"
        query_position, target_position = query_next, target_next
