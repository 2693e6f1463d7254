"""The files that can be written for a clustering of sequences."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from seqclust.errors import DataError, UsageError, reject_options, require_choice
from seqclust.io.registry import FORMATS
from seqclust.io.results.cluster_formats import iter_clstr_lines, iter_mmseqs_lines, iter_uc_lines
from seqclust.io.results.clusters import write_clusters
from seqclust.io.results.counts import count_columns
from seqclust.io.sequences.writing import write_fasta
from seqclust.io.streams.extensions import get_extension_format, require_extension
from seqclust.io.streams.output import (
    atomic_outputs,
    create_directory,
    infer_format,
    validate_output_directory,
    validate_outputs,
    write_lines,
)
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.writing import write_columns, write_delimited
from seqclust.model.choices import CLUSTER_FORMATS
from seqclust.model.clustering import Clustering
from seqclust.model.config.distances import MatrixLike, ScoringConfig
from seqclust.model.config.docstrings import document_options
from seqclust.model.ids.fasta import is_id_of_header
from seqclust.model.sequences import SequenceSet
from seqclust.pipeline.alignment import load_scoring

_FILE_FORMATS = {"tsv": ("tsv", "csv", "xlsx"), "mmseqs": ("tsv", "csv")}


@dataclass(frozen=True)
class ClusterOutputs:
    """The destinations of a clustering.

    Attributes
    ----------
    table : path, optional
        The table of clusters. The default is standard output.
    format : {"tsv", "clstr", "uc", "mmseqs"}, optional
        The format of `table`. The default follows its extension.
    representatives : path, optional
        A FASTA file of the representatives.
    sizes : bool
        Whether each header of `representatives` gets the total abundance of its cluster as ``;size=``.
    fasta_folder : path, optional
        A directory with one FASTA file for each cluster, which starts with its representative.
    counts : path, optional
        A table of abundances, with clusters as rows and samples as columns: TSV, CSV, xlsx or BIOM, by extension.
    sample_separator : str, optional
        For `counts`, the text that ends the sample's name in each id, such as ``_`` in ``soil_17``. By default the
        samples are the values of ``;sample=``, or else the files.
    """

    table: PathLike | None = None
    format: str | None = None
    representatives: PathLike | None = None
    sizes: bool = False
    fasta_folder: PathLike | None = None
    counts: PathLike | None = None
    sample_separator: str | None = None

    @property
    def table_format(self) -> str:
        """The format of `table`, with its default resolved."""
        return self.format or infer_format(self.table, {"clstr": "clstr", "uc": "uc"}, "tsv")

    @property
    def needs_sequences(self) -> bool:
        """Whether any output requires the sequences."""
        return self.table_format in ("clstr", "uc") or any((self.representatives, self.fasta_folder, self.counts))

    def validate_paths(self, inputs: Sequence[object], by_identity: bool) -> None:
        """Raise `UsageError` for an output that cannot be written, before the clustering is computed.

        Parameters
        ----------
        inputs : sequence
            The input paths, which no output may overwrite.
        by_identity : bool
            Whether the clustering is by identity, as the clstr and uc formats require.
        """
        require_choice("cluster format", self.table_format, CLUSTER_FORMATS)
        if self.table_format in ("clstr", "uc") and not by_identity:
            raise UsageError(f"the {self.table_format} format holds identities, so it needs clustering by identity")
        reject_options("without counts", sample_separator=self.sample_separator if self.counts is None else None)
        reject_options("without representatives", sizes=self.sizes and self.representatives is None)
        require_extension(self.table, *_FILE_FORMATS.get(self.table_format, (self.table_format,)))
        require_extension(self.representatives, "fasta")
        require_extension(self.counts, *_FILE_FORMATS["tsv"], "biom")
        validate_outputs(self.table, (self.representatives, self.counts), inputs)
        if self.fasta_folder is not None:
            validate_output_directory(self.fasta_folder, [], inputs, ["cluster_*.fasta"])

    @document_options
    def write(
        self,
        clustering: Clustering,
        sequences: SequenceSet | None = None,
        *,
        matrix: MatrixLike | None = None,
        match: float | None = None,
        mismatch: float | None = None,
        gap_open: float | None = None,
        gap_extend: float | None = None,
        strand: str | None = None,
    ) -> None:
        """Write all the files or none of them.

        Parameters
        ----------
        clustering : Clustering
            The clusters.
        sequences : SequenceSet, optional
            The sequences that were clustered, which the FASTA files, the counts and the clstr and uc formats need.
            The uc format aligns them with the scoring options.
        {options}
        """
        scoring = ScoringConfig.parse(locals())
        self.validate_paths((), "identity" in clustering.columns)
        if self.needs_sequences and sequences is None:
            raise UsageError("FASTA files, counts and the clstr and uc formats need sequences as input")
        with atomic_outputs():
            if sequences is not None and self.needs_sequences:
                self._write_sequence_outputs(clustering, sequences, scoring)
            if self.table_format == "tsv":
                write_clusters(clustering, self.table)
            elif self.table_format == "mmseqs":
                write_delimited(self.table, iter_mmseqs_lines(clustering))

    def _write_sequence_outputs(self, clustering: Clustering, sequences: SequenceSet, scoring: ScoringConfig) -> None:
        absent_count = len(clustering.ids) - len(sequences)  # existing members that are not in the input come first
        if not _has_matching_ids(clustering.ids[absent_count:], sequences):
            raise DataError("these are not the sequences that were clustered")
        sequences = replace(sequences, ids=clustering.ids[absent_count:])
        if absent_count and (self.sizes or self.fasta_folder or self.counts or self.table_format in ("clstr", "uc")):
            raise DataError(
                f"this output needs every sequence, and {absent_count:,} earlier members are not in the input"
            )
        if self.representatives is not None:
            totals = [sequences.abundances[members].sum() for members in clustering.positions()] if self.sizes else None
            write_fasta(sequences, self.representatives, clustering.representatives - absent_count, abundances=totals)
        if self.fasta_folder is not None:
            directory = create_directory(self.fasta_folder)
            for label, members in enumerate(clustering.positions()):
                members.sort(key=int(clustering.representatives[label]).__ne__)
                write_fasta(sequences, directory / f"cluster_{label}.fasta", members)
        if self.counts is not None:
            columns = count_columns(clustering, sequences, self.sample_separator)
            if get_extension_format(self.counts) == "biom":
                FORMATS["biom"].write(columns, self.counts)
            else:
                write_columns(self.counts, columns)
        if self.table_format in ("clstr", "uc") and np.isnan(clustering.columns["identity"]).any():
            raise DataError(f"the {self.table_format} format needs identities, which the existing clusters lack")
        if self.table_format == "clstr":
            write_lines(self.table, iter_clstr_lines(clustering, sequences))
        elif self.table_format == "uc":
            write_lines(
                self.table, iter_uc_lines(clustering, sequences, _create_uc_formatter(clustering, sequences, scoring))
            )


def _has_matching_ids(ids: tuple[str, ...], sequences: SequenceSet) -> bool:
    """Return whether `ids` name `sequences`. Existing clusters can retain ids that the input alone would not give."""
    return ids == sequences.ids or (
        len(ids) == len(sequences)
        and all(
            name == input_id or is_id_of_header(name, header) or is_id_of_header(name.rpartition("_")[0], header)
            for name, input_id, header in zip(ids, sequences.ids, sequences.headers, strict=True)
        )
    )


def _create_uc_formatter(
    clustering: Clustering, sequences: SequenceSet, scoring: ScoringConfig
) -> Callable[[int, int], str]:
    """Return a function that formats the alignment of a member and its representative as USEARCH does.

    In that format, I is a residue of the representative only, a count of 1 is omitted, and = means identical.
    """
    from seqclust.align.exact.aligner import ExactAligner

    aligner = ExactAligner(sequences.residues, sequences.starts, load_scoring(sequences.alphabet, scoring))

    @cache
    def format_alignment(member: bytes, seed: bytes) -> str:
        if member == seed:
            return "="
        rows, columns = np.frombuffer(seed, np.uint8), np.frombuffer(member, np.uint8)
        path, steps = aligner.trace_codes(rows, columns, min(len(rows), len(columns)) * aligner.costs.max_score)
        left_flanks = (path["row_start"], path["column_start"])
        right_flanks = (len(rows) - path["row_stop"], len(columns) - path["column_stop"])
        head, tail = (
            "I" * (in_seed - in_member) + "D" * (in_member - in_seed)
            for in_seed, in_member in (left_flanks, right_flanks)
        )
        operations = (
            head + "M" * min(left_flanks) + re.sub("[=X]", "M", steps.decode()) + "M" * min(right_flanks) + tail
        )
        return "".join(f"{len(run) if len(run) > 1 else ''}{run[0]}" for run in re.findall("M+|I+|D+", operations))

    strands = clustering.columns["strand"]
    return lambda item, seed: format_alignment(
        aligner.get_codes(item, strands[item] == "-").tobytes(), aligner.get_codes(seed).tobytes()
    )
