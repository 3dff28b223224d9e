"""What all the members of a fit rest on."""

import math
from collections.abc import Hashable
from typing import Generic

import pandas as pd

from statdisc.base.checks import with_keyword_hints
from statdisc.base.errors import warn
from statdisc.origin.origin import Origin
from statdisc.origin.saved import Saved
from statdisc.pipeline.pipeline import R


@with_keyword_hints
class BaseFit(Generic[R]):
    """An origin, with short names for the parts of its pipeline."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        with_keyword_hints(cls)

    def __init__(self, origin: Origin[R]) -> None:
        pipeline, overview = origin.pipeline, origin.overview
        self._origin, self._rule, self._method = origin, pipeline.rule, pipeline.method
        self._columns, self._counts = pipeline.columns, overview.counts
        self.formula, self.n_dropped = overview.formula, overview.n_dropped
        cases = math.nan if overview.source == "parameters" else float(self._counts.sum())
        self.nobs = int(cases) if cases.is_integer() else cases
        for caution in () if isinstance(origin, Saved) else self._cautions():
            warn(caution)

    @property
    def _labels(self) -> pd.Index:
        return self._origin.pipeline.labels

    @property
    def classes(self) -> list[Hashable]:
        """The class labels, in the order of a Categorical response and otherwise sorted."""
        return list(self._origin.pipeline.encoder.classes)

    @property
    def priors(self) -> pd.Series:
        """The prior probability of each class."""
        return pd.Series(self._origin.pipeline.priors, self._labels, name="prior", copy=True)

    @property
    def _column_names(self) -> pd.Index:
        return pd.Index([column.name for column in self._columns], name="term")

    def _cautions(self) -> list[str]:
        """What the user is warned of, once, and reads again in the summary."""
        return [*self._origin.overview.cautions, *self._rule.cautions()]
