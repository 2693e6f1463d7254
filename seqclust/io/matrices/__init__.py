"""Dissimilarity matrix files."""
