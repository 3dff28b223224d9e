"""The scores plot of any rule that projects: of its learning rows, or of those when held out."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.assess.each_split import Refit, in_each_split
from statdisc.assess.plan import plan_of
from statdisc.assess.schemes import CV
from statdisc.base.checks import check_flag, check_integer
from statdisc.base.errors import StatdiscError, count
from statdisc.base.jobs import AS_CONFIGURED
from statdisc.base.threads import blocks
from statdisc.base.types import Data, Floats, Ints
from statdisc.learn.decision import Scores, softmax
from statdisc.origin.origin import Origin
from statdisc.plots.scores import Projected, plot_projected_densities, plot_scores
from statdisc.plots.style import Axes
from statdisc.results.summary import flatters

#: With more spare columns than this for each case, new cases scatter beyond the learning rows.
_FEW_SPARE = 0.04
#: Posteriors that are held at a time.
_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Projections:
    """A rule's projections, of which it uses the first `used`.

    The classes have their `centroids` on them, and one `covariance`. `loadings` are terms by
    projections, and `arrows` says what they are. `proviso` qualifies the normal densities.
    """

    origin: Origin[Any]
    titles: list[str]
    used: int
    centroids: Floats
    covariance: Floats
    loadings: pd.DataFrame
    arrows: str
    proviso: str = ""

    def plot(
        self,
        ax: Axes | None,
        x: int = 1,
        y: int | None = None,
        loadings: bool = True,
        new: Data | None = None,
        regions: bool = False,
        held_out: bool | None = None,
    ) -> Axes:
        """The scores plot."""
        sample, picked = self.origin.rows("The scores plot").sample, self._picked(x, y)
        check_flag("loadings", loadings)
        check_flag("regions", regions)
        wide = flatters(self.origin)
        check_flag("held_out", held_out := wide if held_out is None else held_out)
        own = self._scores(sample.X)
        scores, rows, far = self._in_view(own, picked) if held_out else (own, slice(None), [])
        specimens, notes = self._specimens(new, picked)
        if held_out:
            notes[:0] = ["Held-out scores: each row is placed by a rule learned without it.", *far]
        elif wide:
            notes.insert(0, "The learning rows' own scores: their separation is no evidence.")
        data = self._projected(scores[:, picked], rows, specimens)
        decide, whole = partial(self._decide_on, picked), set(picked) >= set(range(self.used))
        if regions and not whole:
            by_all = self._decide_on(list(range(len(self.titles))), scores)
            astray = data.w @ (decide(data.scores) != by_all) / data.w.sum()
            notes.append(f"The other projections change the decision for {astray:.1%} of the rows.")
        titles, k = [self.titles[k] for k in picked], picked[0]
        if len(picked) == 1:
            normals = self.centroids[:, k], np.sqrt(self.covariance[k, k])
            cuts = decide if regions or whole else None
            return plot_projected_densities(
                ax, data, *normals, titles[0], self.proviso, cuts, notes
            )
        arrows = self.loadings.iloc[:, picked] if loadings else None
        unseen, shaded = None, decide if regions else None
        if not held_out and self._is_overfitted and self.origin.overview.n_groups != 1:
            scores, rows, far = self._in_view(own, picked)
            unseen = self._projected(scores[:, picked], rows, specimens)
            notes.append("The ellipses are from held-out scores, as new cases scatter more widely.")
            notes += far
        return plot_scores(ax, data, arrows, titles, self.arrows, shaded, notes, unseen)

    def _projected(self, scores: Floats, rows: Ints | slice, new: pd.DataFrame) -> Projected:
        sample = self.origin.learned("The scores plot").sample
        names = sample.classes, self.origin.pipeline.encoder.response.name
        groups = None if sample.groups is None else sample.groups[rows]
        return Projected(scores, sample.y[rows], sample.w[rows], *names, new, groups)

    @property
    def _is_overfitted(self) -> bool:
        """Whether the plane was chosen from so many columns that its own rows lie too close."""
        overview = self.origin.overview
        spare = max(overview.n_terms, len(self.origin.pipeline.columns)) - 2
        return spare > _FEW_SPARE * (overview.n_groups or overview.counts.sum())

    def _picked(self, x: int, y: int | None) -> list[int]:
        """The places of the projections that the user numbered."""
        if not (most := len(self.titles)):
            raise StatdiscError("The rule has no projection to draw.")
        y = y if y is not None or most == 1 else 2 if x == 1 else 1
        shown = [x] if y is None else [x, y]
        for name, number in zip("xy", shown, strict=False):
            check_integer(f"{name}, the number of a projection,", number, 1, most)
        return [k - 1 for k in dict.fromkeys(shown)]

    def _scores(self, X: Floats) -> Floats:
        return self.origin.pipeline.rule.projected(X)

    @cached_property
    def _held_out(self) -> tuple[Floats, Ints]:
        """The scores under 10-fold cross-validation, and the rows that have any."""
        origin = self.origin.rows("The scores plot")
        method, design, own = origin.method, origin.design, self._scores(origin.sample.X)
        scores, plan = np.full(own.shape, np.nan), plan_of(CV(), design.sample)
        read, workers = partial(_aligned, own), AS_CONFIGURED
        for split, placed in in_each_split(read, method, design.sample, plan, workers):
            scores[split.test] = placed
        rows = np.flatnonzero(~np.isnan(scores[:, 0]))
        return scores[rows], rows

    def _in_view(self, own: Floats, picked: list[int]) -> tuple[Floats, Ints, list[str]]:
        """`_held_out` without the rows that would squeeze all others into a dot, and a note.

        Such a row is far out by Tukey's fences, and beyond the `own` scores by half their range.
        """
        scores, rows = self._held_out
        if not len(rows):
            return scores, rows, []
        shown, own = scores[:, picked], own[:, picked]
        (lower, upper), margin = np.quantile(shown, [0.25, 0.75], axis=0), np.ptp(own, axis=0) / 2
        low = np.minimum(own.min(axis=0) - margin, lower - 3 * (upper - lower))
        high = np.maximum(own.max(axis=0) + margin, upper + 3 * (upper - lower))
        if not (far := ((shown < low) | (shown > high)).any(axis=1)).any():
            return scores, rows, []
        number, reach = count(far.sum(), "row"), np.abs(shown[far]).max()
        note = f"Left out: the held-out scores of {number}, which lie as far out as {reach:,.4g}."
        return scores[~far], rows[~far], [note]

    def _specimens(self, new: Data | None, picked: list[int]) -> tuple[pd.DataFrame, list[str]]:
        """The scores of new rows, and a note on any that have none."""
        if new is None:
            return pd.DataFrame(np.empty((0, len(picked)))), []
        X, index, scorable = self.origin.encode(new)
        lost = len(index) - len(X)
        notes = [f"Not drawn, as incomplete: {count(lost, 'new row')}."] if lost else []
        return pd.DataFrame(self._scores(X)[:, picked], index[scorable]), notes

    def _decide_on(self, picked: list[int], scores: Floats) -> Ints:
        """The decisions if the rule had only some of its projections."""
        pipeline, used = self.origin.pipeline, np.array(picked) < self.used
        kept = np.array(picked)[used]
        centroids = self.centroids[:, kept]
        slopes = np.linalg.solve(self.covariance[np.ix_(kept, kept)], centroids.T)
        decisions = []
        for part in blocks(len(scores), _CELLS // len(centroids)):
            logs = scores[part, used] @ slopes - (centroids * slopes.T).sum(axis=1) / 2
            proba = softmax(logs + np.log(pipeline.priors))
            decisions.append(pipeline.decision(pipeline.finished(Scores(proba))))
        return np.concatenate(decisions)


def _aligned(own: Floats, refit: Refit) -> Floats:
    """The test rows' scores, under the affine map that takes the learning rows' to their `own`.

    A refit's projections may be turned, mirrored or fewer. Without any, all rows are at the mean.
    """
    w, target = refit.train.w, own[refit.split.train]
    learned, tested = (refit.pipeline.projected(X) for X in (refit.train.X, refit.X))
    mean = np.average(target, axis=0, weights=w)
    if learned is None or tested is None:
        return np.tile(mean, (len(refit.X), 1))
    centre, root = np.average(learned, axis=0, weights=w), np.sqrt(w)[:, None]
    turn = np.linalg.lstsq((learned - centre) * root, (target - mean) * root, rcond=None)[0]
    return mean + (tested - centre) @ turn
