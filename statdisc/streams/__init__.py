"""Data that stays where it is, and is read in passes of batches."""
