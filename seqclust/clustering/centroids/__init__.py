"""Clustering around centroids: k-means, fuzzy c-means, Gaussian mixtures and self-organising maps."""
