"""What every classifier shares once it is fitted: predictions, error estimates and reports."""
