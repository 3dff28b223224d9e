"""An estimate's figures in each centre, sex or other subgroup, and their heterogeneity."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

from statdisc.assess.estimates import Estimate
from statdisc.assess.findings import Proportion
from statdisc.assess.how import is_test_data
from statdisc.assess.priors_costs import RISKS
from statdisc.assess.subgroups import Effect, Heterogeneity, Subgroup, heterogeneity, subgroup
from statdisc.base import limits
from statdisc.base.errors import AllRowsNeeded, StatdiscError, count, quote
from statdisc.base.types import Floats, Ints
from statdisc.frames.columns import as_factor, tidied
from statdisc.frames.reading import lazy_engine, read_frame
from statdisc.origin.origin import Origin
from statdisc.pipeline.pipeline import label_index
from statdisc.report.content import Table, with_bounds

_HETEROGENEITY = (
    "Random effects, for shares and AUCs on the logit scale and for ratios on the log scale. "
    "Pooled is the figure of a typical subgroup, with 95% bounds, and tau is their standard "
    "deviation on that scale. i2 is the share of their variance beyond chance, and p tests by "
    "Cochran's q that they are all alike."
)
_UNDER_PRIORS = (
    "The priors hold over all cases, and each subgroup has its own share of each class under them."
)
_SLOPES = " A subgroup's calibration slope is pooled only if it has ten cases on each side."
_ACROSS_REFITS = "A subgroup's AUC ranks cases from different refits, which lowers it here."


class Figure(NamedTuple):
    """A subgroup's estimate with its 95% bounds, and any `effect` to be pooled on a `scale`."""

    bounded: Floats
    effect: Effect | None = None
    scale: str = "logit"


Figures: TypeAlias = Callable[[Subgroup], Mapping[str, Figure]]


class Levels(NamedTuple):
    """The column that ``within=`` names, as a code for each row; -1 where it is missing."""

    name: str
    codes: Ints
    labels: Sequence[Hashable]

    @classmethod
    def of(cls, origin: Origin[Any], how: Any, within: str | None) -> "Levels | None":
        """Those of the rows on which `how` judges the rule; None if no column is named."""
        if within is None:
            return None
        if not isinstance(within, str):
            raise StatdiscError(
                f"within must be the name of a column, not a {type(within).__name__}."
            )
        if lazy_engine(how):
            raise AllRowsNeeded("within=", "The error of each subgroup's own source does not.")
        values = read_frame(how)[within] if is_test_data(how) else origin.column(within)
        codes, labels = as_factor(within, values)
        if any(isinstance(label, str) for label in labels):  # a stray space makes no new level
            tidy = tidied(pd.Series(labels, dtype=object)).replace("", None)
            merged, labels = tidy.factorize()
            codes = np.append(merged, -1)[codes]
        elif all(isinstance(label, float) and label.is_integer() for label in labels):
            labels = tuple(int(cast(float, label)) for label in labels)
        if len(labels) > (most := min(limits.SUBGROUPS, max(len(codes) // 3, 2))):
            raise StatdiscError(
                f"{quote(within)} has {count(len(labels), 'value')}, and these rows can have up to "
                f"{most:,} subgroups. Name a factor, or make one, as with pd.cut."
            )
        return cls(within, codes, labels)


class Subgroups:
    """The `figures` of each level in a `table`, and their `heterogeneity`.

    With a `positive` class, the table counts its cases as the events.
    """

    def __init__(
        self, estimate: Estimate, levels: Levels, figures: Figures, positive: int | None = None
    ) -> None:
        each = ((x, subgroup(estimate, levels.codes == k)) for k, x in enumerate(levels.labels))
        parts = {label: part for label, part in each if part}
        if not parts:
            raise StatdiscError(f"{quote(levels.name)} is missing in every row that was judged.")
        self.estimate, found = estimate, [figures(part) for part in parts.values()]
        columns: dict[str, Any] = {"n": [part.cases for part in parts.values()]}
        if positive is not None:
            columns["events"] = [part.confusion[positive].sum().round(9) for part in parts.values()]
        if np.allclose(counts := np.array(list(columns.values())), counts.round(), 0, 1e-6):
            columns = dict(zip(columns, counts.round().astype(int), strict=True))
        pooled = {}
        for name, (_, effect, scale) in found[0].items():
            bounded = np.transpose([row[name].bounded for row in found])
            columns |= zip([name, f"{name}_lower", f"{name}_upper"], bounded, strict=True)
            if effect and not estimate.apparent:
                pooled[name] = heterogeneity([row[name].effect or effect for row in found], scale)
        self.table = pd.DataFrame(columns, label_index(list(parts)).rename(levels.name))
        index = pd.Index(list(pooled), name="measure")
        self.heterogeneity = pd.DataFrame(list(pooled.values()), index, Heterogeneity._fields)
        lost = np.unique(estimate.rows[levels.codes[estimate.rows] < 0]).size
        self._notes = ["Each has its 95% bounds."] * (not estimate.apparent)
        self._notes += [f"In no subgroup, for want of a value: {count(lost, 'row')}."] * (lost > 0)
        misleads = estimate.mixed and estimate.tally.pooling_misleads
        self.on_the_auc = _ACROSS_REFITS if misleads else ""
        self._notes += [self.on_the_auc] * bool(misleads)
        self._notes += [_UNDER_PRIORS] * estimate.priors_costs.given

    def bounded(self, name: str) -> pd.DataFrame:
        """One figure of each subgroup, with its bounds."""
        columns = [name, f"{name}_lower", f"{name}_upper"]
        return self.table[columns].set_axis([name, "lower", "upper"], axis=1)

    def sections(self, shown: Sequence[str]) -> list[Table]:
        """The tables of a report. That of the subgroups prints the figures that are `shown`."""
        printed = self.table.filter(["n", "events"]).assign(
            **{name: with_bounds(self.bounded(name)) for name in shown}
        )
        counts, notes = dict.fromkeys(["n", "events", "subgroups"], ",.6g"), " ".join(self._notes)
        tables = [Table("Subgroups", self.table, counts, notes, printed=printed)]
        if not self.estimate.apparent:
            formats = dict.fromkeys(self.heterogeneity, ".3f") | {"i2": ".0%", "q": ".1f", "p": "p"}
            note = _HETEROGENEITY + _SLOPES * ("calibration_slope" in self.heterogeneity.index)
            tables.append(Table("Heterogeneity", self.heterogeneity, formats | counts, note))
        return tables


def error_figures(part: Subgroup) -> dict[str, Figure]:
    """The figures of `Fit.error` that have bounds."""
    rate = Proportion(part.figure("rate"), part.size, np.inf, part.refits > 0)
    risks = {of: Figure(part.bounded(of), Effect.of_loss(part, of), "identity") for of in RISKS[1:]}
    return {
        **{of: risks[of] for of in part.priors_costs.stated},
        "rate": Figure(part.bounded("rate"), Effect.of_share(rate)),
        "auc": Figure(part.bounded("auc"), Effect.of_area(part)),
    }


class WithSubgroups:
    """A report that may have been made with ``within=``."""

    _within: Subgroups | None

    @property
    def subgroups(self) -> pd.DataFrame:
        """After ``within=``, a table with a row for each level of that column.

        It has the number of cases ``n``, and each figure with its 95% bounds, as in ``auc``,
        ``auc_lower`` and ``auc_upper``. A figure is missing where a subgroup lacks the cases for
        it. The rule is the same in all subgroups, and is not fitted again to any.
        """
        return subgroups_of(self).table.copy()

    @property
    def heterogeneity(self) -> pd.DataFrame:
        r"""After ``within=``, how much the subgroups differ, with a row for each main figure.

        Subgroup k has the figure :math:`y_k` with the variance :math:`v_k`, on the logit scale for
        a share or an AUC, and on the log scale for observed over expected. Its true figure is taken
        to be normal with the standard deviation ``tau``, which is Paule and Mandel's estimate. The
        mean is ``pooled``, on the figure's own scale, and has Knapp and Hartung's 95% bounds
        ``lower`` and ``upper``. ``i2`` is the share of the variance that is beyond chance, and
        ``p`` is that of Cochran's ``q``,

        .. math:: Q = \sum_k (y_k - \bar y)^2 / v_k.

        ``subgroups`` counts those that have the figure. A calibration slope needs ten cases on each
        side to be counted.
        """
        return subgroups_of(self).heterogeneity.copy()


def subgroups_of(report: WithSubgroups) -> Subgroups:
    """The subgroups of a report that has them."""
    if (found := report._within) is None:  # noqa: SLF001 (users of a report are not to see it)
        raise AttributeError("Only a result of within= has this, as in within='centre'.")
    return found
