"""An encoder as lines of a `Calculation`, which other languages can follow."""
