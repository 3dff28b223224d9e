"""The results of the two logits: their labelled estimates, tests, tables and plots."""
