"""Filling missing values: once for a rule, and many times for inference."""
