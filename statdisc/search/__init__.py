"""Comparing models, tuning their keywords and selecting their terms."""
