"""What each step and search leaves on record, for the reports and the saved file."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeAlias

import pandas as pd

from statdisc.base.types import Floats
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


class Marker(NamedTuple):
    """The `values` of a rule's one variable at which its decision changes, also `in_words`."""

    values: list[float]
    in_words: str


@dataclass(frozen=True, eq=False)
class Cutoff:
    """The record of the choice of a cut-off.

    `target` has the keyword of `statdisc.cutoff` that set it, with its value, if one did.
    """

    description: str
    cut: Cut
    target: dict[str, float]
    marker: Marker | None = None


@dataclass(frozen=True, eq=False)
class NewCohort:
    """The record of the cohort on which a finished rule was `calibrated`, or got its cut-off.

    The `log_loss` is the rule's own there, by which the same cohort is known again.
    """

    counts: Annotated[Floats, "classes"]
    log_loss: float
    calibrated: bool


@dataclass(frozen=True, eq=False)
class Preparation:
    """The record of a step of ``prepare=``."""

    description: str
    uses_classes: bool


Record: TypeAlias = Preparation | Selection | Tuning | Calibration | Cutoff | NewCohort
