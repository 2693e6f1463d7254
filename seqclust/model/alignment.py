"""One pairwise local alignment."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Alignment:
    """The optimal local alignment of a query and a target.

    Coordinates are zero-based and half-open, as in slices, and refer to the plus strand. If nothing aligns, the score
    is 0 and there are no columns.

    Attributes
    ----------
    query, target : str
        The ids of the two sequences.
    score : float
        The Smith-Waterman score.
    strand : {"+", "-"}
        With ``"-"``, the query aligns to the reverse complement of the target.
    query_start, query_end, query_length : int
        The aligned range of the query, and its full length.
    target_start, target_end, target_length : int
        The aligned range of the target, and its full length.
    steps : str
        One operation for each column: ``=`` identical, ``X`` different, ``I`` query only, ``D`` target only.
    aligned_query, aligned_target : str
        The aligned residues, with ``-`` for gaps.
    """

    query: str
    target: str
    score: float
    strand: str
    query_start: int
    query_end: int
    query_length: int
    target_start: int
    target_end: int
    target_length: int
    steps: str
    aligned_query: str
    aligned_target: str

    @property
    def cigar(self) -> str:
        """The steps as a CIGAR string of M, I and D."""
        return "".join(f"{len(run)}{run[0]}" for run in re.findall("M+|I+|D+", re.sub("[=X]", "M", self.steps)))

    @property
    def identity(self) -> float:
        """The fraction of the columns that are identical."""
        return self.steps.count("=") / max(len(self.steps), 1)

    @property
    def query_coverage(self) -> float:
        """The aligned fraction of the query."""
        return (self.query_end - self.query_start) / self.query_length

    @property
    def target_coverage(self) -> float:
        """The aligned fraction of the target."""
        return (self.target_end - self.target_start) / self.target_length

    def __repr__(self) -> str:
        summary = f"score={self.score}, identity={self.identity:.3f}, strand={self.strand!r}"
        return f"Alignment({self.query!r}, {self.target!r}, {summary})"
