"""Discriminant analysis in the style of R."""
