"""Comparison, tuning, selection and simulation."""
