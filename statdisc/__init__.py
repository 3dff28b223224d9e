"""Discriminant analysis in the style of R."""

from statdisc import datasets

__all__ = [
    "datasets",
]
