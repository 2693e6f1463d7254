"""Ordination of tables and dissimilarities."""
