"""Alignments and flat files give the same sequences as FASTA."""

import io
from pathlib import Path

import pytest
from Bio import AlignIO, SeqIO
from Bio.Align import MultipleSeqAlignment
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

import seqclust as sc
from seqclust.pipeline.inputs import load_any
from tests.helpers import generate_sequence

DATA = Path(__file__).parents[1] / "data"
EXPECTED = {"a": "ACGTACGTAACC", "b": "ACGTTCGTCC"}


@pytest.fixture
def read_text(tmp_path):
    def read(text):
        (tmp_path / "input").write_text(text)
        sequences = load_any(tmp_path / "input")
        return {name: sequences.sequence(index) for index, name in enumerate(sequences.ids)}

    return read


@pytest.mark.parametrize("format", ["clustal", "stockholm", "phylip", "phylip-relaxed", "phylip-sequential", "nexus"])
@pytest.mark.parametrize(("residues", "molecule"), [("ACGT-", "DNA"), ("ACDEFGHIKLMNPQRSTVWY-", "protein")])
@pytest.mark.parametrize("length", [12, 130, 1200])
def test_alignments_written_by_biopython(read_text, rng, format, residues, molecule, length):
    rows = {name: "".join(rng.choice(list(residues), length)) for name in ("seq_1", "Z78533.1", "tenletters", "7")}
    records = [SeqRecord(Seq(row), name, annotations={"molecule_type": molecule}) for name, row in rows.items()]
    AlignIO.write(MultipleSeqAlignment(records), text := io.StringIO(), format)
    assert read_text(text.getvalue()) == {name: row.replace("-", "") for name, row in rows.items()}


@pytest.mark.parametrize("format", ["embl", "genbank", "pir"])
def test_flat_files_written_by_biopython(read_text, rng, format):
    expected = {f"X5673{index}": generate_sequence(rng, 150, "ACGT") for index in range(3)}
    records = [
        SeqRecord(Seq(row), name, name, "a gene", annotations={"molecule_type": "DNA"})
        for name, row in expected.items()
    ]
    SeqIO.write(records, text := io.StringIO(), format)
    assert read_text(text.getvalue()) == expected


DIALECTS = {
    "muscle": (
        "MUSCLE (3.8) multiple sequence alignment\n\n\na  ACGTAC\nb  ACGTTC\n   **** *\n\na  GTAACC\nb  GT--CC\n\n"
    ),
    "mafft": "CLUSTAL format alignment by MAFFT FFT-NS-2 (v7.490)\n\na\tacgtacgtaacc 12\nb\tacgttcgt--cc 10\n",
    "rfam": "# STOCKHOLM 1.0\n#=GF ID x\n\na ACGUAC\nb ACGUUC\n#=GC SS_cons <<..>>\n\na GUAACC\nb GU..CC\n//\n",
    "two stockholm alignments": "# STOCKHOLM 1.0\na ACGTACGTAACC\n//\n# STOCKHOLM 1.0\nb ACGTTCGTCC\n//\n",
    "paml": "  2  12\n\na\nACGTAC\nGTAACC\nb\nACGTTC\nGT--CC\n",
    "phylip with match characters": "2 12 I\na         ACGTAC\nb         ....T.\n\nGTAACC\n..--..\n",
    "nexus with match characters": (
        "#NEXUS\n[comment]\nBEGIN TAXA; DIMENSIONS NTAX=2; TAXLABELS a b; END;\n"
        "BEGIN CHARACTERS;\nDIMENSIONS NCHAR=12;\n"
        "FORMAT DATATYPE=DNA GAP=- MISSING=? MATCHCHAR=. INTERLEAVE;\nMATRIX\na ACGTAC\n"
        "b ....T.\n\na GTAACC\nb ..--..\n;\n"
        "END;\nbegin mrbayes;\ncharset first = 1-.\\3;\nlset nst=6;\nend;\n"
    ),
    "a3m": "#A3M#\n>ss_pred PSIPRED\nCCHHHHEECC\n>ss_conf\n9876543210\n>a\nACGTACGTaaCC\n>b\nACGTTCGTCC\n",
    "fasta with match characters": ">a\nACGTAC\nGTAACC\n>b\n....T.\n..--..\n",
    "a2m": ">a\nACGTACGTaaCC\n>b\nACGTTCGT..CC\n",
    "silva": ">a\n....ACGU--ACGUAACC..\n>b\n......ACGUUC-GUCC...\n",
    "terminal dots beside a full-length first row": ">a\nACGTACGTAACC\n>b\nACGTTCGTCC..\n",
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_dialects_give_the_same_sequences(read_text, dialect, newline):
    assert read_text(DIALECTS[dialect].replace("\n", newline)) == EXPECTED


def test_names_with_spaces_are_not_truncated(read_text):
    nexus = (
        "#NEXUS\nbegin data;\ndimensions ntax=2 nchar=4;\nformat datatype=dna;\nmatrix\n"
        "'E. coli' ACGT\nb ACGA\n;\nend;\n"
    )
    assert read_text(nexus) == read_text("2 4\nE. coli   ACGT\nb         ACGA\n") == {"E. coli": "ACGT", "b": "ACGA"}


def test_uniprot_text(read_text):
    text = (
        "ID   CYC_HUMAN               Reviewed;          12 AA.\nAC   P99999; P00001;\n"
        "DE   RecName: Full=Cytochrome c;\n"
        "SQ   SEQUENCE   12 AA;  1349 MW;  8EE9689E0102506B CRC64;\n     MGDVEKGKKI FI\n//\n"
    )
    assert read_text(text) == {"P99999": "MGDVEKGKKIFI"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 12\na  ACGTACGTAACC\nb  ACGTACGT--CC\n", "not one alignment of 3 sequences and 12 columns"),
        ("2 4\na  ACGT\nb  ACGA\n" * 2, "not one alignment"),
        ("# STOCKHOLM 1.0\na ACGT\nb ACGA\n", "truncated"),
        ("CLUSTAL W\n\na ACGT\nb ACGA\n\na ACGT\n", "invalid Clustal alignment"),
        (">a\nACGTACGT\n>b\n..T....\n", "record b: .* 7 columns and the first has 8"),
        (
            (
                "#NEXUS\nbegin data;\ndimensions ntax=1 nchar=2;\n"
                "format datatype=standard symbols=01;\nmatrix\na 01\n;\nend;\n"
            ),
            "DATATYPE",
        ),
    ],
)
def test_invalid_alignments(read_text, text, message):
    with pytest.raises(sc.DataError, match=message):
        read_text(text)


def test_clustal_omega_file():
    sequences = sc.read_sequences(DATA / "clustal_alignment.aln")
    assert sequences.ids == tuple(f"soil{suffix}" for suffix in "ABCDEF")
    assert set(sequences.lengths) == {60}


def test_dots_are_the_residues_of_the_first_sequence():
    sequences = sc.read_sequences(DATA / "dot_identity_alignment.fasta")
    differences = [(sequences.get_codes(0) != sequences.get_codes(index)).sum() for index in range(1, 5)]
    assert differences == [3, 6, 30, 45]
    distances = sc.dissimilarity(sequences, measure="identity").condensed[:4]
    assert distances == pytest.approx([0.01, 0.02, 0.1, 0.15], abs=1e-6)


def test_match_characters_across_blocks(read_text, rng):
    reference = generate_sequence(rng, 50_000, "ACG")
    text = f">r\n{reference}\n" + "".join(f">s{index}\n{'.' * index}T{'.' * (49_999 - index)}\n" for index in range(4))
    expected = {f"s{index}": f"{reference[:index]}T{reference[index + 1 :]}" for index in range(4)}
    assert read_text(text) == {"r": reference, **expected}
