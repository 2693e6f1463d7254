"""Training, cross-validation and storage of classifiers, on any input."""
