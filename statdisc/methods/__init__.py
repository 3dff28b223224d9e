"""Classifiers: arrays in, probabilities out."""
