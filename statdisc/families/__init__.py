"""The classifiers. Each family holds its numerics, its results, its plots and its functions."""
