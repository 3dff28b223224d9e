"""Error estimates on data that is read in batches."""
