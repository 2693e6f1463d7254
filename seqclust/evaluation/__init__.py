"""Scores of clusterings: internal indices, agreement with labels, and stability."""
