"""Files for FigTree, iTOL and Cytoscape. `codes` index the groups' `names` and `colors`; -1 is no group."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from seqclust.model.clustering import NOISE
from seqclust.model.tree import Tree

_NEXUS_ANNOTATION_DELIMITERS = re.compile(r"[\[\]\"'{},=;]")
_MAX_LEGEND_ENTRIES = 10


def iter_nexus_lines(tree: Tree, codes: np.ndarray, names: Sequence[str], colors: Sequence[str]) -> Iterator[str]:
    """Yield a NEXUS tree in which each node within one group is annotated with that group.

    NEXUS has no quoting inside an annotation, so punctuation in `names` becomes an underscore.
    """
    labels = ["'" + name.replace("'", "''") + "'" for name in tree.ids]
    numbers = tuple(str(leaf + 1) for leaf in range(len(tree)))
    annotations = [
        f'[&cluster="{_NEXUS_ANNOTATION_DELIMITERS.sub("_", name)}",!color={color}]'
        for name, color in zip(names, colors, strict=False)
    ] + [""]
    yield from ("#NEXUS", "begin taxa;", f"\tdimensions ntax={len(tree)};", "\ttaxlabels")
    yield from (f"\t\t{label}" for label in labels)
    yield from ("\t;", "end;", "begin trees;", "\ttranslate")
    yield ",\n".join(f"\t\t{number} {label}" for number, label in zip(numbers, labels, strict=True))
    newick = replace(tree, ids=numbers).to_newick(
        comments=[annotations[code] for code in codes.tolist()], quote_labels=True
    )
    yield from ("\t;", f"\ttree seqclust = [&R] {newick}", "end;")


def iter_itol_lines(
    ids: Sequence[str], codes: np.ndarray, names: Sequence[str], colors: Sequence[str]
) -> Iterator[str]:
    """Yield an iTOL colour strip."""
    yield from ("DATASET_COLORSTRIP", "SEPARATOR TAB", "DATASET_LABEL\tclusters", f"COLOR\t{colors[0]}")
    if 0 < len(names) <= _MAX_LEGEND_ENTRIES:
        yield "LEGEND_TITLE\tclusters"
        for field, values in (("SHAPES", ["1"] * len(names)), ("COLORS", colors[: len(names)]), ("LABELS", names)):
            yield "\t".join([f"LEGEND_{field}", *values])
    yield "DATA"
    for name, code in zip(ids, codes.tolist(), strict=True):
        if code != NOISE:
            yield f"{name}\t{colors[code]}\t{names[code]}"


def iter_edge_lines(ids: Sequence[str], edges: Iterable[tuple[int, int, float]]) -> Iterator[str]:
    """Yield an edge list. An item without an edge gets a self-loop of length 0, so that every item is listed."""
    yield "source\ttarget\tdissimilarity"
    is_isolated = [True] * len(ids)
    for first, second, value in edges:
        is_isolated[first] = is_isolated[second] = False
        yield f"{ids[first]}\t{ids[second]}\t{value:.6g}"
    yield from (f"{name}\t{name}\t0" for name in compress(ids, is_isolated))
