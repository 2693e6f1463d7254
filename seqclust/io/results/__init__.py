"""Clusterings, ordinations, predictions and alignments as files."""
