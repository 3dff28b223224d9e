"""What a fit reports: its summary, error estimates, diagnostics, cases and plots."""
