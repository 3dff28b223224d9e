"""An encoder as steps of a `Calculation`, which other languages can follow."""
