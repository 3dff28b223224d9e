"""The multinomial logit: its likelihood, the search for the maximum, and inference."""
