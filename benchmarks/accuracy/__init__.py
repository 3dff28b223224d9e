"""Our errors beside those of R's packages, on the same splits of real data."""
