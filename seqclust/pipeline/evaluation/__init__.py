"""Evaluation of clusterings and trees against any input."""
