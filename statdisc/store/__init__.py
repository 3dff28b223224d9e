"""A fit as one JSON file. docs/file-format.md describes it."""
