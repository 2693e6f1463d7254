"""Trees from dissimilarities."""
