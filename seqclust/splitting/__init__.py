"""Splits of sequences with no similar pair across the sets."""
