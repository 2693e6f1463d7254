"""Clustering around medoids: k-medoids, its genetic search and FANNY."""
