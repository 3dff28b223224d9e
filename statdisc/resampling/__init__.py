"""Splitting schemes, refitting and error estimators."""
