"""Dense and sparse dissimilarity matrices."""
