"""How good a rule is: resampling schemes, refits, error estimates and their intervals."""
