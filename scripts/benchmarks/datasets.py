"""Public and generated sequence sets for the benchmarks."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from Bio.SeqIO.FastaIO import SimpleFastaParser
from xopen import xopen

from benchmarks.harness import MissingDependencyError
from seqclust.align.scoring.blast_parameters import BACKGROUND_FREQUENCIES
from seqclust.model.alphabet import PROTEIN

Records = dict[str, str]
UNIPROT = Path(os.environ.get("SEQCLUST_UNIPROT", "/usr/share/doc/mmseqs2/example-data/DB.fasta.gz"))


def get_reference_path(name: str) -> Path:
    if not (directory := os.environ.get("SEQCLUST_REFERENCE_DATA")):
        raise MissingDependencyError("SEQCLUST_REFERENCE_DATA is not set")
    return Path(directory, name)


def read_records(path: Path) -> Records:
    if not path.exists():
        raise MissingDependencyError(f"{path.name} is not installed")
    with xopen(path) as lines:
        return {header.split()[0]: residues.upper() for header, residues in SimpleFastaParser(lines)}


def take_first(count: int, items: Iterable[tuple[str, str]]) -> Records:
    return dict(list(items)[:count])


def read_p2000() -> Records:
    return take_first(
        2000, ((name, residues) for name, residues in read_records(UNIPROT).items() if len(residues) <= 1000)
    )


def write_records(sequences: Records, path: Path) -> Path:
    path.write_text("".join(f">{name}\n{residues}\n" for name, residues in sequences.items()))
    return path


def read_labels(name: str, depth: int | None = None) -> dict[str, str]:
    """Return the reference label of each id, truncated to `depth` dot-separated levels."""
    with xopen(get_reference_path(name)) as lines:
        rows = (line.rstrip("\n").split("\t") for line in lines)
        return {item: ".".join(label.split(".")[:depth]) for item, label in rows}


def write_protein_families(count: int, path: Path, seed: int = 0) -> Path:
    """Write `count` generated proteins of about 300 residues to `path`.

    Family sizes follow a power law. Members are 50-100% identical to the ancestor of their family, and some are
    fragments or have a short deletion. The description in each header is the family.
    """
    rng, residues = np.random.default_rng(seed), np.frombuffer(PROTEIN.symbols[:20].encode(), np.uint8)
    pool, family_members = residues[rng.choice(20, 1 << 22, p=BACKGROUND_FREQUENCIES[PROTEIN])], []
    while (family := len(family_members)) < count:
        size, length = (
            min(int(rng.zipf(1.9)), 2000, count - len(family_members)),
            int(np.clip(rng.lognormal(5.55, 0.55), 40, 5000)),
        )
        ancestor = pool[rng.integers(len(pool), size=length)]
        is_mutated = rng.random((size, length)) < rng.beta(1, 3, (size, 1)) / 2
        for member in np.where(is_mutated, pool[rng.integers(len(pool), size=(size, length))], ancestor):
            text, (fragment_draw, gap_draw, gap_position) = member.tobytes(), rng.random(3)
            text = text[: int(gap_position * length)] + text[int(gap_position * length) + int(gap_draw < 0.3) * 3 :]
            family_members.append((family, text[int(fragment_draw * 2 * length) :] if fragment_draw < 0.2 else text))
    with path.open("wb") as stream:
        stream.writelines(
            b">p%d f%d\n%s\n" % (index, *family_members[item]) for index, item in enumerate(rng.permutation(count))
        )
    return path
