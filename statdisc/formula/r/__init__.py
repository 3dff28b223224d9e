"""R's operators and functions, with R's arguments, conversions and missing values."""
