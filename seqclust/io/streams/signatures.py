"""Tests on the first lines of a file that the signatures of several formats share."""

import re

# A header whose first cell is empty or "id", above a row with a number. Its ids may start like any other format.
_TABLE_START = re.compile(r"(?:id)?([\t,])\S.*\n.+\1-?\d[\d.e+-]*(?:\1|\n)")
_MMSEQS_START = re.compile(r"([^\t\n]+)\t\1\n(?:.+\t|\Z)")
# A table whose ids still start with the '>' of their FASTA headers.
TABLE_WITH_FASTA_IDS = re.compile(r"[^>\s][^\t,\n]*[\t,].*\n(?:(?=.*[\t,]-?[\d.]).*\n)+\Z")


def starts_like_table(head: str) -> bool:
    """Return whether `head` starts as only delimited text does, whatever characters its ids start with."""
    return bool(_TABLE_START.match(head) or _MMSEQS_START.match(head))


def list_nexus_blocks(head: str) -> set[str]:
    """Return the lower-case names of the blocks that begin in `head`, or none if it is not NEXUS."""
    if not re.match(r"\s*#NEXUS", head, re.IGNORECASE):
        return set()
    return set(re.findall(r"(?:^|;)[ \t]*begin\s+(\w+)\s*;", head.lower(), re.MULTILINE))
