"""Measuring rules by simulation: populations with known distributions, and learning curves."""
