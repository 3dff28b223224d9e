"""Saving a fit as one JSON file, and reading it back. docs/file-format.md has the format."""
