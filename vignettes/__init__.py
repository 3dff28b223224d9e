"""Tutorials as scripts, which jupytext opens as notebooks."""
