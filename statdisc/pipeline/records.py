"""What each step and search leaves on record, for the reports and the saved file."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from statdisc.learn.decision import Cut
from statdisc.pipeline.calibration import Calibration

#: What stands in place of p-values and intervals after a selection.
AFTER_SELECTION = (
    "The terms were chosen or adapted on these data, so their p-values and intervals would be "
    "false, and are withheld. permutation_test() tests the whole rule. To test the terms, fit them "
    "to other rows."
)


@dataclass(frozen=True, eq=False)
class Tuning:
    """The record of a search over settings: a row of `table` per candidate."""

    description: str
    table: pd.DataFrame
    best: dict[str, Any]
    criterion: str


@dataclass(frozen=True, eq=False)
class Selection:
    """The record of a search over terms.

    `steps` has the columns ``action`` and ``term``, then `criterion` among other figures.
    """

    description: str
    steps: pd.DataFrame
    selected: list[str]
    criterion: str


@dataclass(frozen=True, eq=False)
class Cutoff:
    """The record of the choice of a cut-off."""

    description: str
    cut: Cut


@dataclass(frozen=True, eq=False)
class Preparation:
    """The record of a step of ``prepare=``."""

    description: str
    uses_classes: bool


Record: TypeAlias = Preparation | Selection | Tuning | Calibration | Cutoff
