"""Clusters in the formats of CD-HIT, USEARCH and MMseqs2."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from seqclust.errors import DataError
from seqclust.io.streams.source import Source
from seqclust.model.alphabet import PROTEIN
from seqclust.model.clustering import Clustering
from seqclust.model.ids.fasta import ABUNDANCE, set_abundance, strip_abundance, strip_abundances
from seqclust.model.sequences import SequenceSet

_HEADER = ("id", "cluster", "representative", "identity", "coverage", "strand")
_PERCENT = re.compile(r"\d+(\.\d*)?")
_CLSTR_MEMBER = re.compile(r"\d+\s+\d+(?:aa|nt), >(.+)\.\.\. (\*|at (.*?)([\d.]*)%)")
_CLSTR_SIGNATURE = re.compile(r"\s*>Cluster \d+\s+\d+\s+\d+(aa|nt), >")
_UC_SIGNATURE = re.compile(r"(?:#.*\n)*[SHN](?:\t(?:\d+|\*)){2}(?:\t[^\t\n]+){7}\n")


def is_uc(source: Source) -> bool:
    return bool(_UC_SIGNATURE.match(source.head))


def is_clstr(source: Source) -> bool:
    return bool(_CLSTR_SIGNATURE.match(source.head))


def iter_mmseqs_lines(clustering: Clustering) -> Iterator[str]:
    """Yield a representative and a member on each line. Each cluster starts with its representative."""
    for representative, members in zip(clustering.representatives.tolist(), clustering.positions(), strict=True):
        for item in sorted(members, key=representative.__ne__):
            yield f"{clustering.ids[representative]}\t{clustering.ids[item]}"


def _format_labels(sequences: SequenceSet) -> list[str]:
    """Return each id with its record's own ``;size=``, from which scripts for these formats take the abundance."""
    labels = []
    for name, header in zip(sequences.ids, sequences.headers, strict=True):
        first_word = header.split(None, 1)[0]
        if name == strip_abundance(first_word):
            labels.append(first_word)
        else:
            labels.append(set_abundance(name, match[1]) if (match := ABUNDANCE.search(header)) else name)
    return labels


def iter_clstr_lines(clustering: Clustering, sequences: SequenceSet) -> Iterator[str]:
    """Yield the lines that ``cd-hit -d 0`` writes, with untruncated ids."""
    is_protein, lengths = sequences.alphabet is PROTEIN, sequences.lengths.tolist()
    identities, strands = (clustering.columns[name].tolist() for name in ("identity", "strand"))
    ids = _format_labels(sequences)
    for label, members in enumerate(clustering.positions()):
        yield f">Cluster {label}"
        for index, item in enumerate(members):
            match = f"at {'' if is_protein else strands[item] + '/'}{identities[item]:.2%}"
            annotation = "*" if item == clustering.representatives[label] else match
            yield f"{index}\t{lengths[item]}{'aa' if is_protein else 'nt'}, >{ids[item]}... {annotation}"


def iter_uc_lines(
    clustering: Clustering, sequences: SequenceSet, compute_cigar: Callable[[int, int], str]
) -> Iterator[str]:
    """Yield the lines that ``vsearch --uc --sizein`` writes. `compute_cigar` aligns a member to its representative."""
    ids, lengths, columns = _format_labels(sequences), sequences.lengths.tolist(), clustering.columns
    representatives, groups = clustering.representatives.tolist(), clustering.positions()
    for label, (centroid, members) in enumerate(zip(representatives, groups, strict=True)):
        yield f"S\t{label}\t{lengths[centroid]}\t*\t*\t*\t*\t*\t{ids[centroid]}\t*"
        for item in filter(centroid.__ne__, members):
            strand = "." if sequences.alphabet is PROTEIN else columns["strand"][item]
            percent, cigar = 100 * columns["identity"][item], compute_cigar(item, centroid)
            hit_fields = f"{lengths[item]}\t{percent:.1f}\t{strand}\t0\t0\t{cigar}"
            yield f"H\t{label}\t{hit_fields}\t{ids[item]}\t{ids[centroid]}"
    for label, (centroid, members) in enumerate(zip(representatives, groups, strict=True)):
        yield f"C\t{label}\t{sequences.abundances[members].sum()}\t*\t*\t*\t*\t*\t{ids[centroid]}\t*"


def iter_clstr_rows(lines: Iterable[str]) -> Iterator[list[str]]:
    """Convert a .clstr file to the rows of a table of clusters."""
    rows, name = [], ""
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith(">Cluster "):
            name = line.split()[1]
        elif member := _CLSTR_MEMBER.fullmatch(line):
            # clstr_rev.pl lists one identity for each level of a hierarchy. None is the identity to the representative.
            is_hierarchical = "%," in (prefix := member[3] or "")
            percent = "" if is_hierarchical else member[4]
            rows.append(_build_row(member[1], name, member[2] == "*", percent, prefix.count("-/") % 2 == 1))
        elif line:
            raise DataError(f"line {line_number} is neither a cluster nor a member, as CD-HIT writes them")
    if repeated_ids := [name for name, count in Counter(row[0] for row in rows).items() if count > 1]:
        raise DataError(f"the id {repeated_ids[0]!r} occurs more than once: run CD-HIT with -d 0 on unique ids")
    return _build_table(rows)


def iter_uc_rows(lines: Iterable[str]) -> Iterator[list[str]]:
    """Convert a .uc file to the rows of a table of clusters. A query without a hit has no cluster."""
    rows = []
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith(("#", "C\t")):
            if len(fields := line.split("\t")) != 10:
                raise DataError(f"line {line_number} has {len(fields)} fields, where the uc format has 10")
            cluster = "" if fields[0] == "N" else fields[1]
            rows.append(_build_row(fields[8], cluster, fields[0] == "S", fields[3], fields[4] == "-"))
    return _build_table(rows)


def _build_table(rows: list[list[str]]) -> Iterator[list[str]]:
    """Prepend the header, and strip ``;size=`` from the labels unless it alone distinguishes some of them."""
    labels = [row[0] for row in rows]
    if len(set(ids := strip_abundances(labels))) == len(set(labels)):
        for row, name in zip(rows, ids, strict=True):
            row[0], row[2] = name, row[2] and name
    return iter([list(_HEADER), *rows])


def _build_row(item: str, cluster: str, is_representative: bool, percent: str, is_minus: bool) -> list[str]:
    if is_representative:
        return [item, cluster, item, "1", "1", "+"]
    identity = f"{float(percent) / 100:.6f}" if _PERCENT.fullmatch(percent) else ""
    return [item, cluster, "", identity, "", "-" if is_minus else "+"]
