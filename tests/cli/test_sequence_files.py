"""Format variants of sequence files."""

import bz2
import gzip
import io
import lzma
import os
import re
from pathlib import Path

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from click.testing import CliRunner
from xopen import xopen

from seqclust.cli.main import cli

BASELINE = b">a first\nACGTACGTAA\nCC\n>b\nGGTTACA\n"
GENBANK = "".join(
    SeqRecord(Seq(residues), id=name, annotations={"molecule_type": "DNA"}).format("genbank")
    for name, residues in {"a": "ACGTACGTAACC", "b": "GGTTACA"}.items()
).encode()
VARIANTS = {
    "crlf": BASELINE.replace(b"\n", b"\r\n"),
    "cr": BASELINE.replace(b"\n", b"\r"),
    "byte-order marks": b"\xef\xbb\xbf" + BASELINE.replace(b">b", b"\xef\xbb\xbf>b"),
    "blank lines": b"\n" + BASELINE.replace(b"\n", b"\n \n"),
    "no final newline": BASELINE.rstrip(),
    "comments": b"My genes\n# from the lab\n" + BASELINE.replace(b"CC\n", b";note\nCC\n"),
    "comment with an at sign": b"@lab 2020\n" + BASELINE,
    "numbers and spaces": b"> a first\n  1 ACGTA CGTAA 10\n 11 C\xc2\xa0C\n >b\nGGT\tTACA\n",
    "case, RNA and gaps": b">a\nacgu--ACGUaa..cc\n>b\nGGTTACA*\n",
    "latin-1": BASELINE.replace(b"first", b"caf\xe9"),
    "an empty record": b">nothing\n" + BASELINE + b">gaps\n---\n",
    "fastq": b"@a first\nACGTACGTAACC\n+\n>>>>>>>>>>>>\n@b\nGGTTACA\n+b\n@@@@@@@\n\n",
    "fastq after blank lines": b"\n \n@a\nACGTAC\nGTAACC\n+\n@IIIII\nIIIIII\n@b\nGGTTACA\n+\nIIIIIII",
    "genbank": GENBANK,
    "gzip": gzip.compress(BASELINE[:12], mtime=0) + gzip.compress(BASELINE[12:], mtime=0),
    "bzip2": bz2.compress(BASELINE),
    "xz": lzma.compress(BASELINE),
}


@pytest.fixture
def run_align(seqclust):
    """Return a function that aligns all sequence pairs, so that the output contains every id and residue."""
    Path("baseline").write_bytes(BASELINE)
    return lambda *inputs, **invoke_options: seqclust("align", *inputs, "baseline", **invoke_options)


@pytest.mark.parametrize("name", ["input", "input.gz"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_sequence_file_variant_matches_the_baseline(run_align, variant, name):
    Path(name).write_bytes(VARIANTS[variant])
    assert run_align(name).stdout == run_align("baseline").stdout
    assert "Query    1 ACGTACGTAACC 12" in run_align(name).stdout


def test_stdin_a_pipe_zstd_and_several_files(seqclust, run_align):
    read_fd, write_fd = os.pipe()
    os.write(write_fd, VARIANTS["xz"])
    os.close(write_fd)
    assert (
        run_align(f"/dev/fd/{read_fd}").stdout == run_align("-", stdin=BASELINE).stdout == run_align("baseline").stdout
    )
    os.close(read_fd)
    with xopen("a.zst", "wb", threads=0) as stream:
        stream.write(b">a\nACGTACGTAACC\n")
    Path("b").write_bytes(GENBANK[GENBANK.rindex(b"LOCUS") :])
    assert seqclust("matrix", "a.zst", "b").stdout == seqclust("matrix", "baseline").stdout
    Path("c").write_text(">c\nACGTACGTACGT$T\n")
    assert "error: c: record c: '$'" in seqclust("matrix", "a.zst", "c", "b", code=1).stderr


def parse_output_ids(result):
    return [row.split("\t")[0] for row in result.stdout.splitlines()[1:]]


def test_all_ids_are_whole_headers_if_first_words_collide(seqclust):
    headers = [" sp|P1|A,'é\";size=9 more", "Homo sapiens", "Homo erectus", "x", "x", "x_2"]
    result = seqclust("cluster", "-", "-q", stdin="".join(f">{text}\nMKW{'E' * i}\n" for i, text in enumerate(headers)))
    assert parse_output_ids(result) == ["sp|P1|A,'é\" more", *headers[1:4], "x_3", "x_2"]
    assert result.stderr.count("\n") == 1
    assert "share their first word" in result.stderr


def test_written_fasta_preserves_headers_and_residues_and_sums_sizes(seqclust):
    fasta = b">a;size=9 caf\xe9\nacgu-\nGGucaa*\n>b;size=2\nACGTGGTCAA\n"
    seqclust("cluster", "-", "--identity", 1, "--representatives", "out", "--sizes", stdin=fasta)
    assert Path("out").read_bytes() == b">a;size=11 caf\xe9\nacgu-GGucaa*\n"


def test_empty_record_is_reported(seqclust):
    result = seqclust("cluster", "-", "--quiet", stdin=VARIANTS["an empty record"])
    assert parse_output_ids(result) == ["a", "b"]
    assert "no residues: nothing, gaps" in result.stderr


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"\x00\x01\x02", "binary"),
        (BASELINE.decode().encode("utf-16"), "UTF-16"),
        (b"ACGT\n", "not FASTA"),
        (b">a\n>b\n", "every record is empty: a, b"),
        (b"ACGT" * 10 + b"\n" + BASELINE, "line 1 holds residues before"),
        (b"first\n  1 ACGTACGTAC ACGTACGTAC ACGT\n" + BASELINE, "line 2 holds residues before"),
        (b">a\nACGT>b\nACGT\n", "record a: a '>' header starts in the middle"),
        (b">a\nMKV$LE\n", r"record a: '\$' at residue 4"),
        (b">a\n" + b"ACGT" * 10 + b"E\n", "record a: 'E' at residue 41 is not a nucleotide"),
        (b">gene\n" + b"ACGT" * 10 + b"\n>enzyme\nMKLVEFQ\n", r"nucleotides \(gene\) and proteins \(enzyme\)"),
        (b"@a\nACGT\n+\nIIII\n@b\nACGT\n+\nII", "FASTQ record 2"),
        (b"LOCUS       x\nORIGIN\n        1 acgt", "GenBank record 1"),
        (GENBANK.replace(b"LOCUS  ", b"LOCVS  ", 1), "GenBank record 1 has no LOCUS line"),
        (GENBANK + b"LOC", "GenBank record 3: truncated"),
        (BASELINE * 3000 + b">c\0\0\0\nACGT\n", "the header .* holds binary data"),
        (b'">x, y"\nACGT\n' + BASELINE, "a header is in quotes"),
        (BASELINE + b'">x, y"\nACGT\n', "a header is in quotes"),
        *((VARIANTS[name][:-9], "truncated") for name in ("gzip", "bzip2", "xz")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_error_reports_path_and_cause(run_align, data, message):
    Path("input").write_bytes(data)
    assert re.search(f"error: input: .*{message}", run_align("input", code=1).stderr)


def round_trip_residues(path, directory):
    """Return the residues of every record as the command writes them, or its one-line error message."""
    options = ["--identity", "1", "--fasta-folder", directory, "--quiet"]
    result = CliRunner().invoke(cli, ["cluster", str(path), *options], catch_exceptions=False)
    if result.exit_code:
        return result.stderr
    return sorted(
        line for output_file in Path(directory).iterdir() for line in output_file.read_bytes().splitlines()[1::2]
    )


@pytest.mark.filterwarnings("ignore:Dropping bond")
def test_public_format_samples(reference, seqclust):
    for index, path in enumerate(sorted((reference / "formats").glob("*/*/*"))):
        if path.suffix in (".yml", ".qual"):
            continue
        with xopen(path, threads=0) as stream:
            text = stream.read()
        actual = round_trip_residues(path, str(index))
        if path.name.startswith("error_"):
            assert isinstance(actual, str) or all(f"\n{residues.decode()}\n" in text for residues in actual), path
            continue
        kind = "fastq" if ".fastq" in path.name else "genbank" if re.search("^LOCUS", text, re.M) else "fasta-pearson"
        text = re.sub("(?m)^[#!].*", "", text) if kind == "fasta-pearson" else text
        records = [record for record in SeqIO.parse(io.StringIO(text), kind) if record.seq.defined and len(record)]
        expected = sorted(re.sub(r"[\s\d]", "", str(record.seq)).encode() for record in records)
        assert actual == expected if expected else "empty" in actual, path
