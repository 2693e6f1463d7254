"""Visualisation of results: the HTML report, plots, and exports for other viewers."""
