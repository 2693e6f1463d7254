import re

import numpy as np
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from scipy.sparse import csr_matrix

import seqclust as sc
from seqclust.io.sequences.reading import as_sequences
from tests.helpers import generate_sequence

EXPECTED = {"a": "ACGTACGTAACC", "b": "GGTTACA"}


def as_dict(sequences):
    return {name: sequences.sequence(i) for i, name in enumerate(sequences.ids)}


@pytest.fixture
def read_input(tmp_path):
    def read_bytes(data, name="input", **options):
        (tmp_path / name).write_bytes(data)
        return sc.read_sequences(tmp_path / name, **options)

    return read_bytes


def test_python_objects():
    records = [SeqRecord(Seq(residues), id=name) for name, residues in EXPECTED.items()]
    assert (
        as_dict(as_sequences(records))
        == as_dict(as_sequences(iter(records)))
        == as_dict(as_sequences(EXPECTED))
        == EXPECTED
    )
    assert as_dict(as_sequences(list(EXPECTED.values()))) == {"0": EXPECTED["a"], "1": EXPECTED["b"]}


@pytest.mark.parametrize(
    ("sequences", "alphabet"),
    [
        (["GTGGA", "MKLVEFQ"], "protein"),
        (["MKV", "WHY"], "protein"),
        (["XXXXXXXXXXXXXXXXXXXXAXXXXXXXXXXX", "MKV"], "protein"),
        (["GAGAGAGAGAGAGAGAGAGAGAGAGAGAGAGAGAGAGA", "MKLVEFQ"], "protein"),
        (["GTGYCAGCMGCCGCGGTAA", "GGACTACNVGGGTWTCTAAT"], "nucleotide"),
        (["NNNNNNNN", "ACGU"], "nucleotide"),
    ],
)
def test_alphabet_is_inferred_unless_specified(sequences, alphabet):
    assert as_sequences(sequences).alphabet.name == alphabet
    assert as_sequences(sequences, alphabet="protein").alphabet.name == "protein"


def test_mistyped_path_is_not_a_peptide_and_seq_is_one_sequence():
    with pytest.raises(sc.UsageError, match=r"nwe\.fa: No such file"):
        as_sequences([str(sc.example_path("proteins")), "nwe.fa"])
    assert as_dict(as_sequences(Seq("MKVLE"))) == {"0": "MKVLE"}


@pytest.mark.parametrize("width", [7, 60, 10**6])
def test_records_that_span_blocks(read_input, rng, width):
    records = {
        f"s{index}": generate_sequence(rng, rng.choice([1, 300, 150_000], p=[0.49, 0.49, 0.02])) for index in range(200)
    }
    raw_records = {
        name: f"{sequence.lower()}-*" if rng.random() < 0.02 else sequence for name, sequence in records.items()
    }
    lines = (
        line
        for name, sequence in raw_records.items()
        for line in (f">{name}", *re.findall(f".{{1,{width}}}", sequence))
    )
    actual = read_input("\r\n".join(lines).encode())
    assert as_dict(actual) == records
    assert [residues.decode() for residues in actual.letters] == list(raw_records.values())


def test_genbank_with_non_ascii_characters(tmp_path):
    record = SeqRecord(Seq("ACGTACGTACGT"), "gene", annotations={"molecule_type": "DNA"}).format("genbank")
    path = tmp_path / "in.gb"
    path.write_text(record.replace("1 acgtacgtac ", "1\xa0acgtacgtac\xa0"), encoding="utf-8")
    assert sc.read_sequences(path).sequence(0) == "ACGTACGTACGT"
    path.write_text(record.replace(" gt\n", " gé\n"), encoding="utf-8")
    with pytest.raises(sc.DataError, match="record 1: 'É' is not a residue"):
        sc.read_sequences(path)


@pytest.mark.parametrize("name", ["sample1.pep", "proteins.pep", "my genes.v2.cds.gz", "sample1", "S1.PEP", "a.fa"])
def test_missing_file_name_is_not_parsed_as_a_peptide(name):
    with pytest.raises(sc.UsageError, match=f"{name}: No such file"):
        sc.cluster([name, name])


@pytest.mark.parametrize("text", ["MKV.LE", "MKV..le", "acgt.acgt", "1 MKVLE 5"])
def test_sequence_with_gaps_or_positions_is_not_a_path(text):
    assert as_sequences([text]).sequence(0) == re.sub("[^A-Z]", "", text.upper())


def test_paths_in_a_list_or_a_glob_and_writing_any_sequences(tmp_path):
    paths = [tmp_path / f"{name}.fa" for name in EXPECTED]
    for path, (name, residues) in zip(paths, EXPECTED.items(), strict=True):
        sc.write_fasta({name: residues}, path)
    assert as_dict(sc.read_sequences(paths)) == as_dict(sc.read_sequences(tmp_path.glob("*.fa"))) == EXPECTED
    assert sorted(sc.cluster(tmp_path.glob("*.fa")).ids) == ["a", "b"]
    sc.write_fasta(map(str, paths), tmp_path / "train.fasta")
    assert (tmp_path / "train.fasta").read_text() == ">a\nACGTACGTAACC\n>b\nGGTTACA\n"
    with pytest.raises(sc.UsageError, match="input"):
        sc.split(tmp_path.glob("*.fasta"), 0.9, test_size=0.5, output=tmp_path)


@pytest.mark.parametrize("reader", [sc.read_sequences, sc.cluster, as_sequences])
def test_file_content_is_rejected_as_a_path(reader):
    with pytest.raises(sc.UsageError, match=r"^expected a path, not a file's text"):
        reader(">a\nMKVLE\n" * 100)


@pytest.mark.parametrize("rows", [np.eye(3), csr_matrix(np.eye(3)), {"a": np.array([*"MKV"])}])
def test_array_rows_are_rejected_as_sequences(rows):
    with pytest.raises(sc.DataError, match="expected a sequence"):
        as_sequences(rows)
