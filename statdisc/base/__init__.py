"""Groundwork that holds no statistics: errors, checks, limits, threads, workers and compiling."""
