"""Escape the cells of delimited text, so that they read back unchanged and no CSV cell is a formula."""

import re

# Any apostrophes, then a formula's first character. A signed number or a strand is no formula.
_FORMULA = r"(?='*[=+@-])(?!'*[+-](?:[\d.]*(?:e[+-]?\d+)?|inf)(?![^\t\n]))"
_FORMULA_START = re.compile(rf"(?<![^\t\n]){_FORMULA}")
_ESCAPED_FORMULA = re.compile(f"'{_FORMULA}")
_CELL_WITH_LEADING_QUOTE = re.compile(r'(?<![^\t\n])"[^\t\n]*')


def escape_formulas(block: str) -> str:
    """Prefix an apostrophe to each cell of the tab-separated `block` that is a formula, escaped or not."""
    return _FORMULA_START.sub("'", block)


def unescape_formula(cell: str) -> str:
    """Invert `escape_formulas` for one cell."""
    return cell[1:] if cell[:1] == "'" and _ESCAPED_FORMULA.match(cell) else cell


def quote_tsv_cells(block: str) -> str:
    """Quote the cells of the tab-separated `block` that start with a quote, which parsers would otherwise remove."""
    if '"' not in block:
        return block
    return _CELL_WITH_LEADING_QUOTE.sub(lambda match: '"' + match[0].replace('"', '""') + '"', block)
