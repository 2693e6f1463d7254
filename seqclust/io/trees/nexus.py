"""Read the TREES block of a NEXUS file, as FigTree, BEAST, MrBayes, ape and seqclust write it."""

import re

from seqclust.errors import DataError
from seqclust.io.streams.signatures import list_nexus_blocks
from seqclust.io.streams.source import Source
from seqclust.io.trees.newick import parse_translated_newick
from seqclust.model.tree import Tree

_QUOTED, _COMMENT = r"'[^']*+'", r"\[[^\]]*+\]"
_COMMAND = re.compile(rf"(?:\s|{_COMMENT})*+(\w*+)((?:[^;'\[]++|{_QUOTED}|{_COMMENT})*+);")
_TREE_NAME = re.compile(rf"(?:[^='\[]++|{_QUOTED}|{_COMMENT})*+=")
_WORD = re.compile(rf"{_COMMENT}|((?:{_QUOTED})++|\"[^\"]*+\"|[^\s,\[]++)")


def is_nexus_tree(source: Source) -> bool:
    """Return whether `source` has a TREES block, or starts with a TAXA block that hides the rest from the test."""
    blocks = list_nexus_blocks(source.head)
    return "trees" in blocks or blocks == {"taxa"}


def read_nexus_tree(source: Source) -> Tree:
    """Read the only tree. A leaf is named by its entry in TRANSLATE, or else by its number in TAXLABELS."""
    text = source.stream.read()
    offset, block = text.upper().find("#NEXUS") + len("#NEXUS"), ""
    newick_texts: list[str] = []
    taxa: list[str] = []
    translation: dict[str, str] = {}
    while command := _COMMAND.match(text, offset):
        offset, keyword, arguments = command.end(), command[1].lower(), command[2]
        if keyword == "begin":
            block = arguments.strip().lower()
        elif (block, keyword) == ("taxa", "taxlabels"):
            taxa = _split_words(arguments)
        elif (block, keyword) == ("trees", "translate"):
            if len(words := _split_words(arguments)) % 2:
                raise DataError("the TRANSLATE command has an odd number of words: quote the names that have spaces")
            translation = dict(zip(words[::2], words[1::2], strict=True))
        elif block == "trees" and keyword in ("tree", "utree") and (name := _TREE_NAME.match(arguments)):
            newick_texts.append(arguments[name.end() :])
    if not newick_texts:
        raise DataError("the NEXUS file has no complete TREE command; for its sequences, use --input-format nexus")
    if len(newick_texts) > 1:
        raise DataError(f"the NEXUS file has {len(newick_texts):,} trees; expected one, such as their consensus")
    numbered_taxa = {str(number): name for number, name in enumerate(taxa, 1)} | {name: name for name in taxa}
    return parse_translated_newick(newick_texts[0], numbered_taxa | translation)


def _split_words(arguments: str) -> list[str]:
    """Return the words of a command, without comments and quotes."""
    words = filter(None, _WORD.findall(arguments))
    return [word[1:-1].replace("''", "'") if word[0] in "'\"" else word for word in words]
