"""Learning on arrays: the sample, steps and methods, and what those learn."""
