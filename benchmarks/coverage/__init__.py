"""The level of every interval and test, by simulation: ``python -m benchmarks.coverage``."""
