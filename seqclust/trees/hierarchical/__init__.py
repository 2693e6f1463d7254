"""Agglomerative and divisive ultrametric trees."""
