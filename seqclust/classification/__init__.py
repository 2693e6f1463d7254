"""Supervised classifiers of tables and sequences."""
