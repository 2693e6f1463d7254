"""Clustering and splitting by sequence identity, without a matrix."""
