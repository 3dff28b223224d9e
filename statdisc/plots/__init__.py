"""Figures, drawn from plain frames and arrays."""
