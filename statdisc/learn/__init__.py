"""Learning on arrays: the sample, steps and methods, and the pipeline that they give."""
