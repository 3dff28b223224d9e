"""Types, errors and numerics that every other layer shares."""
