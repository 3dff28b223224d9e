"""The results of simulations: a true error rate, and a learning curve."""

from dataclasses import dataclass

import pandas as pd

from statdisc.base.checks import check_choice, check_flag
from statdisc.base.errors import StatdiscError, listing, quote, warn
from statdisc.plots.style import Axes
from statdisc.report.content import Content, Table
from statdisc.report.report import Reportable
from statdisc.results.error_tables import TITLES
from statdisc.simulation.plots import plot_learning


@dataclass(frozen=True, repr=False)
class TrueError(Reportable):
    """The probability that a rule misclassifies a new case from a `Population`.

    `Population.bayes_error` and `Population.true_error` return it.

    Attributes
    ----------
    rule : str
        The name of the rule.
    rate : float
        The probability of misclassification.
    se : float
        The Monte Carlo standard error of the rate, or 0 if the rate is exact.
    draws : int
        The number of rows simulated, or 0 if the rate is exact.
    """

    rule: str
    rate: float
    se: float
    draws: int

    def _content(self) -> Content:
        frame = pd.DataFrame({"rate": self.rate, "se": self.se}, pd.Index([self.rule], name="rule"))
        note = f"By Monte Carlo, from {self.draws:,} draws." if self.draws else "In closed form."
        table = Table("True error", frame, {"rate": ".5f", "se": ".5f"}, note)
        return Content("True error", sections=[table])


class LearningCurve(Reportable):
    """Error rates by model and sample size, as `learning_curve` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each model and size. It has the mean ``apparent`` error, the mean true or held-out
        ``error`` with its standard error ``se``, the error's standard deviation ``sd`` between
        samples, and the number of fits that ``failed``. The rates are missing where most fits
        failed.
    runs : DataFrame
        The ``apparent`` error and the ``error`` of each fit, by model, size and repeat. Within a
        repeat, all models have the same sample.
    bayes_error : float or None
        The Bayes error of the population, or None if the samples came from data.
    """

    def __init__(
        self, runs: pd.DataFrame, bayes_error: float | None, n_dropped: int, of: str
    ) -> None:
        """`runs` has the columns of `learning.Replicate`, with values of the figure `of`."""
        self._figure = "error" if of == "rate" else TITLES[of].lower()
        self.bayes_error, self._n_dropped = bayes_error, n_dropped
        self._reps = runs["repeat"].nunique()
        self._cautions = _cautions(runs)
        for caution in self._cautions:
            warn(caution)
        runs = runs.astype({"model": pd.CategoricalDtype(runs["model"].unique())})
        self.runs = runs.set_index(["model", "size", "repeat"]).sort_index()[["apparent", "error"]]
        groups = self.runs.groupby(["model", "size"], observed=True)
        errors = groups["error"]
        rates = groups.mean().assign(se=errors.sem(), sd=errors.std())
        failed = self._reps - errors.count()
        self.table = rates.where(failed <= self._reps / 2, axis=0).assign(failed=failed)

    def plot(self, ax: Axes | None = None, *, x: str | None = None, apparent: bool = True) -> Axes:
        """Plot the true or held-out error as solid lines, and the apparent error as dashed lines.

        Parameters
        ----------
        ax : Axes, optional
            The matplotlib Axes to draw on. By default a new figure is made.
        x : {"size", "model"}, optional
            What the horizontal axis shows. With "model", each size gets a line, which suits a
            sequence of ever larger models. The default is "size", unless there is only one size.
        apparent : bool
            Whether the apparent error is drawn.
        """
        check_choice("x", x, ["size", "model", None])
        check_flag("apparent", apparent)
        by_size = x == "size" if x else len(self.table.index.unique("size")) > 1
        table = self.table if by_size else self.table.swaplevel()
        return plot_learning(
            ax, table, self._kind, self._figure, self.bayes_error, apparent=apparent
        )

    @property
    def _kind(self) -> str:
        return "held-out" if self.bayes_error is None else "true"

    def _content(self) -> Content:
        facts = [("Samples of each size", f"{self._reps:,}")]
        note = f"Error is the mean {self._kind} {self._figure}, and sd its spread between samples."
        if self.bayes_error is None:
            facts.append(("Incomplete rows dropped", f"{self._n_dropped:,}"))
            note += " The se reflects the random splits, not the luck of the data set itself."
        else:
            facts.append(("Bayes error", f"{self.bayes_error:.4f}"))
        frame = self.table.reset_index(level="size")
        frame = frame if frame["failed"].any() else frame.drop(columns="failed")
        formats = dict.fromkeys(["apparent", "error", "se", "sd"], ".4f")
        table = Table("Error by sample size", frame, formats, note)
        return Content("Learning curve", facts, [table], self._cautions)


def _cautions(runs: pd.DataFrame) -> list[str]:
    """A sentence for each model that sometimes failed. One that always did is an error."""
    cautions = []
    for model, own in runs.groupby("model", sort=False):
        failed = own[own["error"].isna()]
        if len(failed) == len(own):
            raise StatdiscError(f"No fit of {quote(model)} succeeded. {own['failure'].iloc[-1]}")
        if len(failed):
            cautions.append(
                f"{len(failed):,} of {len(own):,} fits of {quote(model)} failed and are left out, "
                f"at n = {listing(failed['size'].unique())}. {failed['failure'].iloc[0]}"
            )
    return cautions
