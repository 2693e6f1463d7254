"""Dissimilarities of sequences and of table rows."""
