"""The rule that is validated in tests/reference/parts/validation.R, and its new cohort."""

import pandas as pd

import statdisc as sd
from tests.support import reference

R = reference("validation")
ROTTERDAM = sd.datasets.load("rotterdam")
GBSG = (
    sd.datasets.load("gbsg").dropna().assign(ages=lambda d: pd.cut(d["age"], [0, 46, 53, 61, 100]))
)
FIT = sd.multilogit("relapse ~ age + size + log1p(nodes)", ROTTERDAM)
