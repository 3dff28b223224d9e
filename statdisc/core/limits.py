"""Sizes past which input is refused before anything is allocated. See docs/limits.md."""

FORMULA_LENGTH = 1_000_000  # characters
FORMULA_DEPTH = 50  # nested brackets
TERM_LENGTH = 2_000  # characters of one Python expression
COLUMNS = 50_000  # terms, and columns of the expanded design
CELLS = 500_000_000  # rows times columns of a design that expansion has widened
LEVELS = 10_000  # of one factor
MAGNITUDE = 1e150  # of any number, whose square must not overflow
CLASSES = 1_000
EXPANDED_CELLS = 50_000_000  # cases times columns, when frequency weights become rows
EXHAUSTIVE_SUBSETS = 1_000_000
GRID = 10_000  # candidates of one tuning search
PERMUTATIONS = 1_000_000
COEFFICIENTS = 6_000  # of a multinomial logit, whose information matrix is their square
FILE_BYTES = 500_000_000  # of a saved fit
FILE_DEPTH = 120  # brackets nested in a saved fit
