"""Reading and writing"""

import gzip
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import skbio
from Bio import Phylo, SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqIO.FastaIO import SimpleFastaParser
from Bio.SeqIO.QualityIO import FastqGeneralIterator
from Bio.SeqRecord import SeqRecord
from scipy.spatial.distance import pdist

import seqclust as sc
from benchmarks.datasets import write_protein_families
from benchmarks.harness import Row, make_speed_row, measure_min_time, run_command

Task = Callable[[], object]
Jobs = dict[str, tuple[Task, Mapping[str, Task]]]


def _measure_jobs(make_jobs: Callable[[Path, int], Jobs], directory: Path, size: int) -> Iterator[Row]:
    """Time each job beside its peers, and relative to the same job at a tenth of `size`."""
    small_times = [measure_min_time(ours) for ours, _ in make_jobs(directory, size // 10).values()]
    for small_seconds, (title, (ours, peers)) in zip(small_times, make_jobs(directory, size).items(), strict=True):
        seconds = measure_min_time(ours)
        row = make_speed_row(title, seconds, {name: measure_min_time(peer) for name, peer in peers.items()}, None)
        row.ours += f" ({seconds / small_seconds:.0f}x)"
        yield row


def _parse_file(parser: Callable, path: Path, opener: Callable = open) -> list:
    with opener(path, "rt") as lines:
        return list(parser(lines))


def _make_sequence_jobs(directory: Path, count: int) -> Jobs:
    fasta, fastq, genbank, output_path = (directory / name for name in ("in.fa", "in.fq.gz", "in.gb", "out.fa"))
    proteins, records = sc.read_sequences(write_protein_families(count, fasta)), list(SeqIO.parse(fasta, "fasta"))
    reads = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), (count, 250))
    with gzip.open(fastq, "wb", 1) as stream:
        stream.writelines(
            b"@r%d\n%s\n+\n%s\n" % (index, read.tobytes(), b"I" * 250) for index, read in enumerate(reads)
        )
    genes = [
        SeqFeature(SimpleLocation(index, index + 900), "CDS", qualifiers={"gene": "x"})
        for index in range(0, 5000, 1000)
    ]
    record_options = {"features": genes, "annotations": {"molecule_type": "DNA"}}
    genomes = (
        SeqRecord(Seq(row.tobytes()), f"g{index}", **record_options)
        for index, row in enumerate(reads.reshape(-1, 12_500))
    )
    SeqIO.write(genomes, genbank, "genbank")
    return {
        f"read FASTA, {count:,} proteins": (
            lambda: sc.read_sequences(fasta),
            {
                "seqkit stats": lambda: run_command("seqkit", "stats", fasta),
                "SimpleFastaParser": lambda: _parse_file(SimpleFastaParser, fasta),
                "SeqIO": lambda: list(SeqIO.parse(fasta, "fasta")),
            },
        ),
        "write them": (
            lambda: sc.write_fasta(proteins, output_path),
            {"SeqIO": lambda: SeqIO.write(records, output_path, "fasta")},
        ),
        f"read FASTQ, gzip, {count:,} reads": (
            lambda: sc.read_sequences(fastq),
            {"FastqGeneralIterator": lambda: _parse_file(FastqGeneralIterator, fastq, gzip.open)},
        ),
        f"read GenBank, {count // 50:,} genomes of 12.5 kb": (
            lambda: sc.read_sequences(genbank),
            {"SeqIO": lambda: list(SeqIO.parse(genbank, "genbank"))},
        ),
    }


def _make_table_jobs(directory: Path, count: int) -> Jobs:
    csv, xlsx, tsv, output_path = (directory / name for name in ("in.csv", "in.xlsx", "in.tsv", "out.xlsx"))
    rng, ids = np.random.default_rng(0), [f"s{index}" for index in range(count)]
    frame = pd.DataFrame(rng.normal(size=(count, 10)).round(5), pd.Index(ids, name="id"), list("abcdefghij"))
    frame.to_csv(csv)
    (small_frame := frame[: count // 30]).to_excel(xlsx)
    clusters = sc.Clustering.from_representatives(tuple(ids), np.arange(count) // 5 * 5, np.arange(count))
    sc.write_clusters(clusters, tsv)
    as_frame, table = sc.to_pandas(clusters), sc.read_table(xlsx)
    return {
        f"read CSV, {count:,} by 10": (lambda: sc.read_table(csv), {"pandas": lambda: pd.read_csv(csv, index_col=0)}),
        f"read xlsx, {len(small_frame):,} by 10": (
            lambda: sc.read_table(xlsx),
            {"pandas with calamine": lambda: pd.read_excel(xlsx, engine="calamine")},
        ),
        "write it": (
            lambda: sc.write_xlsx(output_path, table=table),
            {"pandas": lambda: small_frame.to_excel(output_path)},
        ),
        f"read clusters, {count:,} items": (lambda: sc.read_clusters(tsv), {"pandas": lambda: pd.read_table(tsv)}),
        "write them": (lambda: sc.write_clusters(clusters, tsv), {"pandas": lambda: as_frame.to_csv(tsv, sep="\t")}),
    }


def _make_matrix_jobs(directory: Path, cells: int) -> Jobs:
    tsv, phylip, output_path = (directory / name for name in ("in.tsv", "in.phy", "out"))
    count = round(cells**0.5)
    matrix = sc.DissimilarityMatrix(pdist(np.random.default_rng(0).random((count, 3))), map("s{}".format, range(count)))
    sc.write_matrix(matrix, tsv)
    sc.write_matrix(matrix, phylip)
    peer_object = skbio.DistanceMatrix(np.asarray(matrix), matrix.ids)
    return {
        f"read a TSV matrix of {count:,}": (
            lambda: sc.read_matrix(tsv),
            {"pandas": lambda: pd.read_table(tsv, index_col=0)},
        ),
        "read it as PHYLIP": (
            lambda: sc.read_matrix(phylip),
            {"scikit-bio": lambda: skbio.DistanceMatrix.read(phylip, format="phylip_dm")},
        ),
        "write it": (
            lambda: sc.write_matrix(matrix, output_path),
            {"scikit-bio": lambda: peer_object.write(str(output_path))},
        ),
    }


def _make_tree_jobs(directory: Path, count: int) -> Jobs:
    path, output_path, rng = directory / "in.nwk", directory / "out.nwk", np.random.default_rng(0)
    nodes = [f"t{index}" for index in range(count)]
    while len(nodes) > 1:
        pairs = zip(nodes[::2], nodes[1::2], strict=False)
        nodes = [f"({a}:{rng.random()},{b}:{rng.random()})" for a, b in pairs] + nodes[len(nodes) // 2 * 2 :]
    path.write_text(nodes[0] + ";\n")
    tree, peer_object = sc.read_tree(path), skbio.TreeNode.read(path)
    return {
        f"read Newick, {count:,} leaves": (
            lambda: sc.read_tree(path),
            {
                "Biopython": lambda: Phylo.read(path, "newick"),
                "scikit-bio": lambda: skbio.TreeNode.read(path),
            },
        ),
        "write it": (
            lambda: sc.write_tree(tree, output_path),
            {"scikit-bio": lambda: peer_object.write(str(output_path))},
        ),
    }


def measure_sequences(directory: Path) -> Iterator[Row]:
    return _measure_jobs(_make_sequence_jobs, directory, 100_000)


def measure_tables(directory: Path) -> Iterator[Row]:
    return _measure_jobs(_make_table_jobs, directory, 300_000)


def measure_matrices(directory: Path) -> Iterator[Row]:
    return _measure_jobs(_make_matrix_jobs, directory, 1500**2)


def measure_trees(directory: Path) -> Iterator[Row]:
    return _measure_jobs(_make_tree_jobs, directory, 30_000)


GROUPS = (measure_sequences, measure_tables, measure_matrices, measure_trees)
