"""Where a fit's learning rows are, and all that is found from them."""
