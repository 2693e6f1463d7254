"""Flat clusters from dissimilarities and sequences."""
