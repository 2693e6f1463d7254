"""Read Newick. The parser is iterative, so the depth of a tree is unlimited."""

import math
import re
from collections.abc import Mapping

from seqclust.errors import DataError
from seqclust.io.registry import FORMATS, find_format
from seqclust.io.streams.source import PathLike, Source, open_source
from seqclust.model.branches import ROOT_PARENT
from seqclust.model.ids.rules import compute_sorted_indices, validate_ids
from seqclust.model.tree import Tree
from seqclust.runtime.log import logger

_TOKEN = re.compile(
    r"(?P<skipped>\s+|\[[^\]]*\])|(?P<punctuation>[(),;])|:(?:\s|\[[^\]]*\])*(?P<length>[^\s(),:;\[]*)"
    r"|'(?P<quoted>[^']*(?:''[^']*)*)'|(?P<bare>[^\s(),:;\['](?:[^(),:;\[\t\n]*[^\s(),:;\[])?)|(?P<invalid>.)"
)
# RAxML writes a support as [95], NHX as B=95, MrBayes as prob=0.95, BEAST as posterior=0.95,
# and ASTRAL as [pp1=0.8;...].
_COMMENTED_SUPPORT = re.compile(
    r"(?:\[|:B=|[&,](?:prob|posterior|support|bootstrap|label)=\"?)(\d[\d./eE+-]*)[]:,\"]"
    r"|(\[(?:\w+=[^;\]]*;)*(?:pp1|q1|localPP)=[^\]]*\])"
)
_NEWICK_SIGNATURE = re.compile(r"\s*(?:\[[^\]]*\]\s*)*\((?:\s*\(|[^\t\n]*:\s*-?[\d.]+\S*,|[\s\S]*\)[^();,\n]*;\s*\Z)")


def is_newick(source: Source) -> bool:
    return bool(_NEWICK_SIGNATURE.match(source.head))


def read_tree(path: PathLike) -> Tree:
    """Read the tree in a Newick or NEXUS file.

    Parameters
    ----------
    path : path
        The file, which may be compressed.

    Returns
    -------
    Tree
        The tree, as `parse_newick` describes it.

    Raises
    ------
    DataError
        If the file does not hold exactly one valid tree.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_tree(sc.parse_newick("(a:1,b:2);"), "tree.nex")
    >>> sc.read_tree("tree.nex").ids
    ('a', 'b')
    """
    with open_source(path) as source:
        return (find_format(source, "tree") or FORMATS["newick"]).read(source)


def parse_newick(text: str) -> Tree:
    """Parse a tree in Newick format.

    Underscores are preserved. A missing branch length is 0, or 1 if no branch has a length.

    Parameters
    ----------
    text : str
        One tree.

    Returns
    -------
    Tree
        The tree, with its leaves in the order written. The labels of internal nodes, and support values in comments,
        are its ``supports``.

    Raises
    ------
    DataError
        If the syntax is invalid, or a leaf's name is missing or repeated.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.parse_newick("(a:1, (b:2, 'c d':1)95:0.5);").ids
    ('a', 'b', 'c d')
    """
    return parse_translated_newick(text, {})


def parse_translated_newick(text: str, translation: Mapping[str, str]) -> Tree:
    """Parse Newick `text`, and rename each leaf that is a key of `translation`."""
    parents: list[int] = []
    names: dict[int, str] = {}
    lengths: dict[int, float] = {}
    labels: dict[int, str] = {}
    commented_supports: dict[int, str] = {}
    # `node` is the node that was read last, to which a label or a length belongs.
    open_node, node, is_terminated = -1, None, False

    def make_error(cause: str, offset: int) -> DataError:
        line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
        return DataError(f"not a valid Newick tree: {cause} at line {line}, column {column}")

    for token in _TOKEN.finditer(text):
        kind, punctuation = token.lastgroup, token["punctuation"]
        if "[" in token[0] and kind != "quoted" and node is not None and (match := _COMMENTED_SUPPORT.search(token[0])):
            commented_supports.setdefault(node, match[1] or match[2])
        if kind == "skipped":
            continue
        if is_terminated:
            raise make_error("expected one tree, but more follows", token.start())
        if kind == "invalid" or (node is not None if punctuation == "(" else not parents):
            raise make_error(f"unexpected {token[0][:20]!r}", token.start())
        if punctuation == "(":
            parents.append(open_node)
            open_node = len(parents) - 1
        elif node is None:
            if kind not in ("quoted", "bare"):
                raise make_error("a leaf has no name", token.start())
            node = len(parents)
            parents.append(open_node)
            names[node] = token["bare"] or token["quoted"].replace("''", "'")
        elif kind == "length" and node not in lengths:
            try:
                lengths[node] = float(token["length"])
            except ValueError:
                lengths[node] = math.nan
            if not math.isfinite(lengths[node]):
                raise make_error(f"the branch length {token['length'][:20]!r} is not a number", token.start())
        elif punctuation is None:
            if node in names or node in lengths or node in labels:
                raise make_error(f"a comma is missing before {token[0][:20]!r}", token.start())
            labels[node] = token["bare"] or token["quoted"].replace("''", "'")
        elif (punctuation == ";") != (open_node < 0):
            raise make_error("the parentheses do not match", token.start())
        elif punctuation == ")":
            node, open_node = open_node, parents[open_node]
        else:
            node, is_terminated = None, punctuation == ";"
    if open_node >= 0 or not names:
        raise make_error("the text ends before the tree does", len(text))
    names = {leaf: translation.get(name, name) for leaf, name in names.items()}
    return _build_tree(parents, names, lengths, commented_supports | labels)


def _build_tree(parents: list[int], names: dict[int, str], lengths: dict[int, float], labels: dict[int, str]) -> Tree:
    ids = validate_ids(names.values(), len(names))
    node_indices = [len(ids) + node for node in range(len(parents))]
    for leaf, node in enumerate(names):
        node_indices[node] = leaf
    default_length = 0.0 if lengths.keys() - {0} else 1.0
    if default_length:
        logger.info("the tree has no branch lengths: each counts as 1")
    branches = [
        (node_indices[node], node_indices[parents[node]], lengths.get(node, default_length))
        for node in range(1, len(parents))
    ]
    branch_labels = {
        (node_indices[node], node_indices[parents[node]] if node else ROOT_PARENT): label
        for node, label in labels.items()
    }
    return Tree.from_branches(ids, compute_sorted_indices(ids), branches, node_indices[0], branch_labels)


def read_newick(source: Source) -> Tree:
    return parse_newick(source.stream.read())
