"""Sizes past which input is refused before anything is allocated. See docs/limits.md."""

FORMULA_LENGTH = 1_000_000  # characters
FORMULA_DEPTH = 50  # nested brackets
TERM_LENGTH = 2_000  # characters of one Python expression
TERM_DEPTH = 200  # operations nested in one term
SEQUENCE = 1_000_000  # values of 1:n, seq() or rep()
BASIS = 200  # columns of one polynomial or spline
WINDOW = 1_001  # columns in a window of savgol
DEGREE = 10  # of its polynomial
TENSOR = 5_000  # columns of a tensor product of splines
COLUMNS = 50_000  # terms, and columns of the expanded design
CELLS = 500_000_000  # rows times columns of a design that expansion has widened
LEVELS = 10_000  # of one factor
MAGNITUDE = 1e150  # of any number, whose square must not overflow
SUBGROUPS = 500  # levels of the column that within= names
SETTINGS = 10_000  # combinations of values at which effects() sets its variables
CLASSES = 1_000
FEW_CLASSES = 50  # up to which a fit or an error estimate has no limit on rows times classes
PREDICTIONS = 20_000_000  # cases times classes of an error estimate
TABLE_CELLS = 100_000_000  # of a covariance, a list of neighbours, or rows by classes in a fit
EXPANDED_CELLS = 50_000_000  # cases times columns, when frequency weights become rows
SUMS = 50_000_000  # numbers that one pass over a source adds up
SUMMED_FOLDS = 200  # of a cross-validation on a source
EXHAUSTIVE_SUBSETS = 1_000_000
GRID = 10_000  # candidates of one tuning search
SPLITS = 1_000_000  # of a resampling scheme that repeats
CASES = 1e15  # the sum of the weights, up to which doubles count exactly
PERMUTATIONS = 1_000_000
COEFFICIENTS = 6_000  # of a multinomial logit, whose information matrix is their square
SLICED_VARIABLES = 1_000  # of a fit whose regions are drawn, each a column of the grid
WRITTEN_NUMBERS = 300_000  # of a rule as equations, a query or a workbook
WRITTEN_FILLING = 30  # variables and levels of an imputer that is written out
WORD_CELLS = 100_000  # in the tables of a Word document
FILE_BYTES = 500_000_000  # of a saved fit
FILE_DEPTH = 120  # brackets nested in a saved fit
