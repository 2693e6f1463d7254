"""DBSCAN on matrices and on spatial indexes."""
