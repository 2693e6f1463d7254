"""Round-trip and fuzz tests: any input yields either a result or a seqclust error."""

import gzip
import io
import os
import zipfile

import numpy as np
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import seqclust as sc
from seqclust.io.sequences.reading import as_sequences
from seqclust.io.tables.id_lists import read_ids
from seqclust.io.tables.labels import resolve_labels
from seqclust.model.alphabet import NUCLEOTIDE
from seqclust.model.config.distances import ScoringConfig
from seqclust.pipeline.alignment import load_scoring
from seqclust.pipeline.inputs import load_any
from tests.helpers import BASES, generate_families

ROUNDS = int(os.environ.get("SEQCLUST_TEST_ROUNDS", 1))
deterministic_settings = settings(
    derandomize=True, deadline=None, max_examples=40 * ROUNDS, database=None, suppress_health_check=list(HealthCheck)
)
tokens = st.text("abXY019_-.|,;:'\"()[]<>#@=/\\é語", min_size=1, max_size=6)
id_lists = st.lists(tokens, min_size=1, max_size=6, unique=True)


def create_random_matrix(ids, seed):
    rng, pair_count = np.random.default_rng(seed), len(ids) * (len(ids) - 1) // 2
    return sc.DissimilarityMatrix(rng.random(pair_count) * 10.0 ** rng.integers(-9, 9, pair_count), ids)


@deterministic_settings
@given(records=st.dictionaries(tokens, st.from_regex(r"[-A-Za-z*]{0,9}[Ll][-.*]?", fullmatch=True), min_size=1))
def test_fasta_round_trips(tmp_path, records):
    sc.write_fasta(as_sequences(records), tmp_path / "out.gz")
    reloaded = sc.read_sequences(tmp_path / "out.gz")
    assert list(zip(reloaded.ids, map(bytes.decode, reloaded.letters), strict=True)) == list(records.items())


@pytest.mark.parametrize("name", ["m.tsv", "m.phy", "m.npz", "m.xlsx"])
@deterministic_settings
@given(ids=id_lists, seed=st.integers(0, 99))
def test_matrices_round_trip(tmp_path, name, ids, seed):
    ids = ["first", *ids] if name == "m.phy" else ids  # the PHYLIP writer rejects a first id that starts with >
    sc.write_matrix(matrix := create_random_matrix(ids, seed), tmp_path / name)
    reloaded = load_any(tmp_path / name)
    assert (reloaded.ids, reloaded.condensed.tolist()) == (matrix.ids, matrix.condensed.tolist())


@deterministic_settings
@given(ids=id_lists, seed=st.integers(0, 99))
def test_trees_round_trip(tmp_path, ids, seed):
    sc.write_tree(tree := sc.upgma(create_random_matrix(ids, seed)), tmp_path / "tree")
    reloaded = load_any(tmp_path / "tree")
    assert dict(zip(reloaded.ids, reloaded.branch_lengths, strict=False)) == dict(
        zip(ids, tree.branch_lengths, strict=False)
    )
    assert sc.robinson_foulds(tree, reloaded) == 0


@pytest.mark.parametrize("name", ["c.tsv", "c.xlsx"])
@deterministic_settings
@given(ids=st.lists(tokens, min_size=1, max_size=6, unique=True), seed=st.integers(0, 99))
def test_clusters_round_trip(tmp_path, name, ids, seed):
    clustering = sc.upgma(create_random_matrix(ids, seed)).cut(1 + seed % len(ids))
    sc.write_clusters(clustering, tmp_path / name)
    reloaded = sc.read_clusters(tmp_path / name)
    assert (reloaded.ids, reloaded.labels.tolist()) == (clustering.ids, clustering.labels.tolist())
    assert reloaded.representatives.tolist() == clustering.representatives.tolist()


@pytest.mark.parametrize("name", ["o.tsv", "o.xlsx"])
@deterministic_settings
@given(ids=st.lists(tokens, min_size=4, max_size=6, unique=True), seed=st.integers(0, 99))
def test_coordinates_round_trip_as_a_table(tmp_path, name, ids, seed):
    ordination = sc.pca(sc.Table(np.random.default_rng(seed).normal(size=(len(ids), 2)), ids))
    sc.write_ordination(ordination, tmp_path / name)
    reloaded = load_any(tmp_path / name)
    assert (reloaded.ids, reloaded.values) == (ordination.ids, pytest.approx(ordination.scores, rel=1e-14))


def read_as_input(path):
    if isinstance(dataset := load_any(path), sc.SequenceSet):
        assert dataset.residues.max() < len(dataset.alphabet.symbols)
    return dataset


def read_as_labels(path):
    return resolve_labels("abc", path)


def read_as_ids(path):
    return read_ids(path, "abc")


def read_as_scores(path):
    return load_scoring(NUCLEOTIDE, ScoringConfig(matrix=path))


GENBANK = SeqRecord(Seq("ACGT" * 20), id="a.1", annotations={"molecule_type": "DNA"}).format("genbank").encode()
CLUSTERS = b"id\tcluster\trepresentative\tidentity\tcoverage\tstrand\na\t0\ta\t1\t1\t+\nb\t0\ta\t0.9\t1\t-\nc\t-1\n"
SAMPLES = {
    "fasta": (read_as_input, b";x\n>a;size=2 b\nACGT-acgt\nNN*\n>b\nGGT\n"),
    "gzip": (read_as_input, gzip.compress(b">a\nMKWLE\n>b\nMKL\n", mtime=0)),
    "fastq": (read_as_input, b"@a\nACGT\n+\nIIII\n@b\nGGT\n+b\n@II\n"),
    "genbank": (read_as_input, GENBANK * 2),
    "table": (read_as_input, b'Title\nid,x,"y z",kind\na,1.5,2,p\nb,3,4e1,q\nc,5,-6,"q"\n'),
    "turned table": (lambda path: sc.read_table(path, transpose=True), b"id;p;q\nx;1,5;2\ny;3;4\n"),
    "matrix": (read_as_input, b"\ta\tb\tc\na\t0\t1\t2\nb\t1\t0\t3\nc\t2\t3\t0\n"),
    "similarities": (lambda path: sc.read_matrix(path, similarity=True), b"a b\na 9 1\nb 1 9\n"),
    "phylip": (read_as_input, b"3\na 0 1\n 2\nb c 1 0 3\nc 2 3 0\n"),
    "newick": (read_as_input, b"[x]((a:1,'b''':2e0)95:0.5,c:3,(d));\n"),
    "clusters": (sc.read_clusters, CLUSTERS),
    "clstr": (sc.read_clusters, b">Cluster 0\n0\t9aa, >a... *\n1\t8aa, >b... at 90.00%\n"),
    "uc": (sc.read_clusters, b"S\t0\t9\t*\t*\t*\t*\t*\ta\t*\nH\t0\t8\t90.0\t+\t0\t0\t=\tb\ta\n"),
    "labels": (read_as_labels, b"name,kind\na,x\nb,NA\nc,y\n"),
    "ids": (read_as_ids, b'id\n>a b\n"c",1\n'),
    "scores": (read_as_scores, b"#\n A C G T\nA 2 -3 -3 -3\nC -3 2 -3 -3\nG -3 -3 2 -3\nT -3 -3 -3 2\n"),
}
FUZZ_TOKENS = [bytes([code]) for code in b"\n\n\r\t ,;:\"'()[]>@+#-.019aeLN\0\x1c\xff"]
FUZZ_TOKENS += [
    b"",
    b"nan",
    b"inf",
    b"1e999",
    b"9" * 30,
    b"\xef\xbb\xbf",
    b"\xc2\xa0",
    b"\xe2\x80\xa8",
    b"\xc2\xb2",
    b"id",
]


def mutate_bytes(rng, data):
    for _ in range(rng.integers(1, 4)):
        start, draw = rng.integers(len(data) + 1), rng.random()
        stop = start + rng.choice([0, 1, 1, 4, 15, len(data)])
        replacement = (
            data[rng.integers(len(data) + 1) :][: rng.integers(20)] if draw < 0.2 else rng.bytes(rng.integers(4))
        )
        data = data[:start] + (replacement if draw < 0.3 else FUZZ_TOKENS[rng.integers(len(FUZZ_TOKENS))]) + data[stop:]
    return data


def count_accepted_inputs(reader, path, contents):
    """Return the number of `contents` that are read successfully. The others must raise a seqclust error."""
    accepted_count = 0
    for content in contents:
        path.write_bytes(content)
        try:
            reader(path)
        except sc.SeqclustError:
            continue
        except BaseException as error:
            pytest.fail(f"{error!r} on {content!r:.600}")
        accepted_count += 1
    return accepted_count


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SAMPLES)
def test_corrupt_text(rng, tmp_path, kind):
    reader, sample = SAMPLES[kind]
    contents = [sample, *(mutate_bytes(rng, sample) for _ in range(200 * ROUNDS)), *map(rng.bytes, range(20))]
    assert 0 < count_accepted_inputs(reader, tmp_path / "input", contents) < len(contents)


def test_corrupt_workbooks(rng, tmp_path):
    sc.write_matrix(create_random_matrix("abc", 0), path := tmp_path / "book.xlsx")
    sample = path.read_bytes()
    with zipfile.ZipFile(path) as workbook:
        members = {name: workbook.read(name) for name in workbook.namelist()}

    def corrupt_one_member():
        target_member = rng.choice(["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml"])
        with zipfile.ZipFile(content := io.BytesIO(), "w") as workbook:
            for name, member in members.items():
                workbook.writestr(name, mutate_bytes(rng, member) if name == target_member else member)
        return content.getvalue()

    contents = [variant for _ in range(100 * ROUNDS) for variant in (mutate_bytes(rng, sample), corrupt_one_member())]
    assert 0 < count_accepted_inputs(load_any, path, [sample, *contents]) < len(contents)


def iter_corrupt_archives(rng, path):
    """Yield the intact archive, then copies with mutated bytes or with one array removed, reshaped or modified."""
    sample, arrays = path.read_bytes(), dict(np.load(path))
    yield from (sample, *(mutate_bytes(rng, sample) for _ in range(20 * ROUNDS)))
    for name, array in arrays.items():
        changes = [None, array.ravel()[:0], array.ravel()[1:], array[None], np.array("x"), np.array(3)]
        if array.ndim:
            changes += [array[1:], array[..., 1:], np.concatenate([array, array])]
        if array.dtype.kind in "iuf":
            changes += [array * 0, -1 - array.astype(int), array.astype(int) + 40, array + 0.5, array * np.nan]
        for changed in changes:
            present_arrays = {key: value for key, value in (arrays | {name: changed}).items() if value is not None}
            np.savez(content := io.BytesIO(), **present_arrays)
            yield content.getvalue()


@pytest.mark.parametrize("sparse", [False, True])
def test_corrupt_saved_matrices(rng, tmp_path, sparse):
    records = generate_families(rng, 3, 3, 80)
    sc.write_matrix(sc.dissimilarity(records | {"copy": records["f0m0"]}, sparse=sparse), path := tmp_path / "m.npz")
    contents = list(iter_corrupt_archives(rng, path))
    assert 0 < count_accepted_inputs(sc.cluster, path, contents) < len(contents)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", ["lda", "knn", "bayes of genes"])
def test_corrupt_saved_classifiers(rng, tmp_path, method):
    items = generate_families(rng, 2, 10, 80, 0.1, BASES) if "genes" in method else rng.normal(size=(20, 3))
    sc.train(items, ["a"] * 10 + ["b"] * 10, method.split()[0]).save(path := tmp_path / "model.npz")
    contents = list(iter_corrupt_archives(rng, path))
    assert (
        0 < count_accepted_inputs(lambda path: sc.read_classifier(path).predict(items), path, contents) < len(contents)
    )
