"""The types that an input is loaded as."""

from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table

Dataset = SequenceSet | DissimilarityMatrix | Table
