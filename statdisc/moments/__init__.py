"""Moments and other summaries of the rows, found from memory or batch by batch."""
