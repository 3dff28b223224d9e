"""Fits and estimates under the user's labels."""
