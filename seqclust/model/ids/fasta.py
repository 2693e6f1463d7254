"""Derive ids from sequence headers, and write headers from which the same ids are derived again."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

ABUNDANCE = re.compile(r";size=(\d{1,15})(?=;|\s|$)")
# Trailing whitespace, which other parsers discard. It marks a header whose id is the whole header.
WHOLE_HEADER_MARKER = "\t "

# The lookbehind follows the literal prefix, which the regex engine searches for quickly.
_ANNOTATION = re.compile(r";size=(?<=\S;size=)\d{1,15}(?:;?(?=\s|$)|(?=;))")
# GISAID's names have spaces inside, as in "hCoV-19/South Africa/1/2021|EPI_ISL_1|2021-03-02".
_GISAID_NAME = re.compile(r"\n(?:hCoV-19|hMpxV|hRSV|[AB])/[^\s\d]{1,60} [^\n\d/]{1,60}/")
_GISAID_ACCESSION = re.compile(r"\| ?EPI_ISL_\d")
_FIRST_WORD_END = re.compile(r"(?=\s|$)")


def strip_abundance(text: str) -> str:
    """Remove the ``;size=N`` annotation, which is an attribute of a record and no part of its id."""
    return _ANNOTATION.sub("", text)


def strip_abundances(texts: Sequence[str]) -> list[str]:
    """Apply `strip_abundance` to single-line `texts` in one pass."""
    joined = "\n".join(texts)
    return strip_abundance(joined).split("\n") if ";size=" in joined else list(texts)


def set_abundance(header: str, abundance: int | str) -> str:
    """Replace the ``;size=`` of `header`, or append one to its first word."""
    header, replacement_count = ABUNDANCE.subn(f";size={abundance}", header, 1)
    return header if replacement_count else _FIRST_WORD_END.sub(f";size={abundance}", header, 1)


def normalize_header(header: str) -> str:
    """Return the id that `header` has as a whole: single spaces, and no ``;size=``."""
    return strip_abundance(" ".join(header.split()))


def is_id_of_header(name: str, header: str) -> bool:
    """Test whether `name` is the first word of `header` or all of it, ignoring ``;size=`` in both."""
    first_word = header.split(None, 1)[0]
    return name == first_word or strip_abundance(name) in (strip_abundance(first_word), normalize_header(header))


def derive_ids(
    headers: Sequence[str], get_residues: Callable[[int], bytes], marked_indices: Iterable[int] = ()
) -> tuple[list[str], list[int]]:
    """Derive a unique id from each header.

    Parameters
    ----------
    headers
        The ids are their first words. If any of those collide, or truncate one of GISAID's names, all ids are whole
        headers, with a suffix where the headers collide too.
    get_residues
        The residues of a record by index. They order the suffixes, so that input order changes no id.
    marked_indices
        The records whose header ended in `WHOLE_HEADER_MARKER`.

    Returns
    -------
    ids, colliding_indices
        The ids, and the indices of the records whose first word was not unique.
    """
    ids = strip_abundances([header.split(None, 1)[0] for header in headers])
    for index in marked_indices:
        ids[index] = normalize_header(headers[index])
    if len(set(ids)) == len(ids) and not _has_gisaid_name_with_space(headers, ids):
        return ids, []
    id_counts = Counter(ids)
    colliding_indices = [index for index, name in enumerate(ids) if id_counts[name] > 1]
    ids = strip_abundances([" ".join(header.split()) for header in headers])
    id_counts = Counter(ids)
    repeated_indices = [index for index, name in enumerate(ids) if id_counts[name] > 1]
    used_ids, suffixes = set(ids), Counter[str]()
    for index in sorted(repeated_indices, key=lambda index: (get_residues(index), headers[index])):
        if suffixes[ids[index]]:
            ids[index] = allocate_suffixed_id(ids[index], used_ids, suffixes)
        else:
            suffixes[ids[index]] = 1
    return ids, colliding_indices


def _has_gisaid_name_with_space(headers: Sequence[str], first_words: Sequence[str]) -> bool:
    text = "\n" + "\n".join(headers)
    if "EPI_ISL_" in text:
        accessions = map(_GISAID_ACCESSION.search, headers)
        if any(" " in match.string[: match.end()] for match in accessions if match):
            return True
    return "/" in "".join(first_words) and bool(_GISAID_NAME.search(text))


def allocate_suffixed_id(stem: str, used_ids: set[str], suffixes: Counter[str]) -> str:
    """Return the next unused ``stem_2``, ``stem_3`` and so on, and record it in `used_ids` and `suffixes`."""
    suffixes[stem] = max(suffixes[stem], 1) + 1
    while (name := f"{stem}_{suffixes[stem]}") in used_ids:
        suffixes[stem] += 1
    used_ids.add(name)
    return name


def format_header(name: str, header: str) -> str:
    """Return the original `header`, or else the suffixed id `name` with the ``;size=`` of `header`."""
    if header.startswith(name) or is_id_of_header(name, header):
        return header
    return set_abundance(name, match[1]) if (match := ABUNDANCE.search(header)) else name


def mark_whole_name(name: str) -> str:
    """Return the header for a `name` from a format without descriptions, so that all of it becomes the id."""
    return name + WHOLE_HEADER_MARKER if " " in name else name


def mark_whole_headers(ids: Sequence[str], headers: list[str]) -> list[str]:
    """Append `WHOLE_HEADER_MARKER` where an id has several words, unless `headers` give `ids` without it."""
    if " " not in "".join(ids) or derive_ids(headers, lambda _: b"")[0] == list(ids):
        return headers
    return [header + WHOLE_HEADER_MARKER if " " in name else header for name, header in zip(ids, headers, strict=True)]
