"""Whether a rule does better than chance, by permuting the classes."""

from typing import Any

import numpy as np
import pandas as pd

from statdisc.core import limits
from statdisc.core.checks import check_integer
from statdisc.core.errors import StatdiscError, count, warn
from statdisc.core.jobs import Workers, map_jobs, with_progress
from statdisc.core.search import quiet
from statdisc.core.types import Floats, Ints
from statdisc.model.error_tables import constant_in_words, notes_of
from statdisc.model.model import Model
from statdisc.plots.estimates import plot_null
from statdisc.plots.style import Axes
from statdisc.report.content import Content, Table, write_p
from statdisc.report.report import Reportable
from statdisc.resampling.estimates import Estimate
from statdisc.resampling.permutations import Relearning, Rescoring, pure_groups
from statdisc.resampling.plan import for_rows
from statdisc.resampling.resolve import as_scheme, is_apparent, is_test_data
from statdisc.resampling.schemes import CV


class PermutationTest(Reportable):
    """A test of whether a rule beats chance, as `Fit.permutation_test` returns.

    Attributes
    ----------
    rate : float
        The observed error rate, as `Fit.error` gives it.
    null : ndarray
        The error rate under each permutation of the class labels.
    pvalue : float
        The share of all the rates, permuted and observed, that are at most the observed rate.
    """

    def __init__(self, estimate: Estimate, null: Floats, constant: str, notes: list[str]) -> None:
        self.rate, self.null = estimate.figure("rate"), null
        self.pvalue = float(1 + np.count_nonzero(null <= self.rate + 1e-12)) / (1 + len(null))
        self._name, self._constant, self._notes = estimate.name, constant, notes

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot a histogram of the permuted error rates, with a line at the observed rate.

        Parameters
        ----------
        ax : Axes, optional
            The matplotlib Axes to draw on. By default a new figure is made.
        """
        return plot_null(ax, self.null, self.rate, self._name, f"{self.pvalue:.3g}")

    def _content(self) -> Content:
        facts = [
            ("Estimate", self._name),
            ("Best constant rule", self._constant),
            ("Permutations", f"{len(self.null):,}"),
            ("p-value", write_p(self.pvalue)),
        ]
        rates = [self.rate, self.null.mean(), np.quantile(self.null, 0.05), self.null.min()]
        rows = ["Observed", "Permuted, mean", "Permuted, 5th percentile", "Permuted, least"]
        frame = pd.DataFrame({"rate": rates, "hit_rate": 1 - np.array(rates)}, rows)
        note = f"With these permutations, p cannot be below {1 / (1 + len(self.null)):.3g}."
        table = Table("Error rates", frame, dict.fromkeys(frame, ".4f"), note)
        return Content("Permutation test", facts, [table], self._notes)


def permutation_test(
    model: Model[Any], how: Any, reps: int, seed: int, workers: Workers
) -> PermutationTest:
    """The work of `Fit.permutation_test`."""
    check_integer("reps", reps, 1, limits.PERMUTATIONS)
    check_integer("seed", seed, 0)
    permuted: Rescoring | Relearning
    if is_test_data(how):
        estimate = model.assessor.error(how, workers)
        permuted = Rescoring(estimate.tally, seed)
        y, workers = permuted.y, workers._replace(n_jobs=1)
    else:
        _, method, design, _ = model.training("A permutation test without test data")
        estimate, cases = model.assessor.error(how, workers), design.sample.as_cases()[0]
        scheme = None if is_apparent(how) else for_rows(as_scheme(how), design)
        # Groups that the scheme names count as well, but given folds are only splits.
        named = isinstance(scheme, CV) and scheme.groups is not None
        groups = estimate.tally.truth.groups if named else cases.groups
        permuted, y = Relearning(quiet(method), cases, scheme, groups, seed), cases.y
    rates = map_jobs(permuted, range(reps), workers.n_jobs)
    null = np.fromiter(with_progress(rates, reps, "Permutations", workers.progress), float)
    notes, failed = [*_how_permuted(y, permuted.groups), *notes_of([estimate])], np.isnan(null)
    if failed.any():
        message = f"{failed.sum():,} of {count(reps, 'permutation')} gave no estimate"
        if failed.mean() > 0.5:
            raise StatdiscError(f"{message}, as the method fails on shuffled classes.")
        notes.append(f"{message} and are left out.")
        warn(notes[-1])
    constant = constant_in_words(estimate, "rate", model.predictor.labels)
    return PermutationTest(estimate, null[~failed], constant, notes)


def _how_permuted(y: Ints, groups: Ints | None) -> list[str]:
    if groups is None:
        return []
    pure = pure_groups(y, groups)
    whole = f"among the {count(pure.sum(), 'group')} of one class, each as a whole"
    inside = f"inside each of the {count((~pure).sum(), 'group')} of several"
    ways = [way for way, used in ((whole, pure.any()), (inside, not pure.all())) if used]
    return [f"The classes were permuted {', and '.join(ways)}."]
