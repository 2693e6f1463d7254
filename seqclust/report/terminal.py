"""A tree as lines of text, one for each leaf."""

from collections.abc import Iterator

import numpy as np

from seqclust.model.ids.rules import replace_unprintable
from seqclust.model.tree import Tree
from seqclust.report.groups import Groups
from seqclust.report.layout import TreeLayout

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_BOX_CHARACTERS = " │││─┘┐┤─└┌├─┴┬┼"  # indexed by the bit mask of a cell's connections


def iter_text_tree_lines(tree: Tree, groups: Groups, width: int) -> Iterator[str]:
    """Yield a line for each leaf with its id and group, and then the scale. Branches are scaled to `width` columns."""
    layout, suffixes = TreeLayout.from_tree(tree), [*(f"  [{name}]" for name in groups.names), ""]
    names = [
        replace_unprintable(name + suffixes[code]) for name, code in zip(tree.ids, groups.codes.tolist(), strict=True)
    ]
    tree_width = max(20, width - max(map(len, names)) - 3)
    min_depth, max_depth = layout.depths.min(), layout.depths.max()
    columns = np.round((layout.depths - min_depth) / ((max_depth - min_depth) or 1) * tree_width).astype(int)
    columns[: len(tree)] += 1  # so that every leaf has a branch
    rows, cells = layout.rows.astype(int), np.zeros((len(tree), tree_width + 2), np.uint8)
    for node, children in enumerate(tree.children.tolist(), len(tree)):
        top, bottom = sorted(rows[children])
        cells[top:bottom, columns[node]] |= _DOWN
        cells[top + 1 : bottom + 1, columns[node]] |= _UP
        for child in children:
            left, right = sorted(columns[[node, child]])
            cells[rows[child], left:right] |= _RIGHT
            cells[rows[child], left + 1 : right + 1] |= _LEFT
    for leaf, row in zip(layout.order.tolist(), cells.tolist(), strict=True):
        yield f"{''.join(_BOX_CHARACTERS[cell] for cell in row).rstrip()} {names[leaf]}"
    min_label, max_label = (f"{depth if max_depth > 0 else abs(depth):.3g}" for depth in (min_depth, max_depth))
    yield f"{min_label} {f' {layout.scale_name} '.center(tree_width - len(min_label + max_label), '·')} {max_label}"
