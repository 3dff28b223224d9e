"""Whether a logit's likelihood rises for ever in some direction, and through which terms.

A *contest* sets a row's own class against one rival, and its *margin* is the difference of
their linear predictors. The data are separated if some direction in the coefficients lowers no
margin and raises at least one (Albert and Anderson, 1984). Such a direction *wins* the contests
whose margins it raises. Arrays of contests are classes by rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from statdisc.base.errors import count, listing
from statdisc.base.threads import blocks, unattended
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.multinomial import Multinomial, probabilities, sum_over_pairs
from statdisc.families.logit.newton import Maximum, inverse
from statdisc.learn.sample import BaseSample, Sample, Term

#: A margin or coefficient of a unit direction that is smaller than this is rounding error.
_ZERO = 1e-7
#: The most unknowns of a linear program.
_MOST_UNKNOWNS = 200
#: The longest list of terms from which each is tried for removal.
_MOST_PRUNED = 10


#: The rest of the warning, for a fit without a penalty and for one that turned to Firth's.
AT_THE_LIMIT = (
    "Some maximum-likelihood estimates are infinite, so standard errors and Wald tests are "
    "withheld. The fit still predicts, with too much confidence. The default fit is finite."
)
BY_FIRTH = (
    "The likelihood has no maximum, so this is Firth's fit, whose estimates are finite. "
    "penalty='firth' asks for it without this warning, and penalty=0 gives the plain limit."
)


class Separation(NamedTuple):
    """The cases for which some class is ruled out, those classes, and the terms that do it.

    Finding the terms takes time, so it is put off until they are named.
    """

    complete: bool
    terms: Callable[[], list[Term]]
    cases: float
    classes: list[object]

    def finding(self) -> str:
        """The sentence that describes it."""
        names = [term.name for term in self.terms()]
        by = listing(names) + (" together" if len(names) > 1 else "")
        if self.complete:
            return f"Complete separation by {by}: every row can be classified without error."
        return (
            f"Quasi-complete separation by {by}: in {count(self.cases, 'row')}, "
            f"a class can be ruled out ({listing(self.classes, 4)})."
        )


def diagnose(likelihood: Multinomial, maximum: Maximum) -> Separation | None:
    """The separation in the data, if any, given where the search for the maximum ended."""
    for information in (likelihood.least_information, likelihood.information):
        covariance = inverse(information(maximum.coefficients))
        if _proves_overlap(likelihood, maximum, covariance):
            return None
    if likelihood.sample.slow_passes:  # the exact search below reads the rows many times over
        return _along_the_step(likelihood.sample, likelihood.basis, maximum, covariance)
    sample = cast(Sample, likelihood.sample)
    contests = _Contests(sample, likelihood.basis, maximum.coefficients.ravel())
    doubtful = contests.all()
    if maximum.settled:
        # The search would not have stopped while a rival that can be beaten was still so probable.
        left = contests.rival_probabilities() * sample.w
        doubtful &= left < 1e3 * likelihood.plateau * likelihood.cases
    space = contests.tied_space(contests.all() & ~doubtful)
    won, space, direction = contests.win_most(space, doubtful)
    if not won.any():
        return None
    return Separation(
        complete=bool((won == contests.all()).all()),
        terms=partial(contests.fewest_terms, space, won, direction),
        cases=float(sample.w @ won.any(axis=0)),
        classes=[sample.classes[r] for r in np.flatnonzero(won.any(axis=1))],
    )


def _proves_overlap(likelihood: Multinomial, maximum: Maximum, covariance: Floats) -> bool:
    """Whether the next Newton step is too short for the data to be separated.

    The probabilities, extrapolated linearly along that step, solve the score equations. If the
    step moves no margin by 1 they stay positive, and by Stiemke's lemma no direction separates.
    `covariance` may be too large, as the inverse of a bound of the information.
    """
    score, total_variance = maximum.gradient.ravel(), np.trace(covariance)
    if not total_variance * likelihood.cases < 1e10:  # too near singular to trust the step
        return False
    longest_row = likelihood.cases / likelihood.sample.least_weight  # squared, as is the step
    return bool(2 * longest_row * total_variance * (score @ covariance @ score) < 0.25)


def _along_the_step(
    sample: BaseSample, basis: Basis, maximum: Maximum, covariance: Floats
) -> Separation | None:
    """The separation that one pass shows, in the direction of the next Newton step.

    That is where the estimates diverge. All terms that it moves are named, though fewer might do.
    """
    step = (covariance @ maximum.gradient.ravel()).reshape(maximum.gradient.shape)
    cases, by_rival = sample.total(partial(_contests_won, basis, step))
    if not by_rival.any():
        return None
    slopes = step @ basis.to_standardized.T
    sizes = np.ptp(np.r_[slopes, 0 * slopes[:1]], axis=0)
    moved = {sample.columns[j].term for j in basis.kept[sizes > 1e-3 * sizes.max(initial=0)]}
    return Separation(
        complete=bool(by_rival.sum() == sample.n_rows * len(step)),
        terms=lambda: [term for term in sample.terms if term in moved],
        cases=cases,
        classes=[sample.classes[r] for r in np.flatnonzero(by_rival)],
    )


def _contests_won(basis: Basis, step: Floats, batch: Sample) -> tuple[float, Ints]:
    """The cases in which the step wins any contest, and the rows in which it beats each class."""
    won = _Contests(batch, basis, step).margins(step) > 0.5
    return float(batch.w @ won.any(axis=0)), won.sum(axis=1)


@dataclass(frozen=True, eq=False)
class _Contests:
    """The contests of a sample. A *space* holds orthonormal directions in its columns."""

    sample: Sample
    basis: Basis
    estimate: Floats

    def all(self) -> Bools:
        return np.arange(len(self.sample.classes))[:, None] != self.sample.y

    def rival_probabilities(self) -> Floats:
        margins = self.margins(self.estimate)
        return probabilities(np.eye(len(margins) - 1), margins[0] - margins[1:])

    def margins(self, direction: Floats) -> Floats:
        y, shape = self.sample.y, (len(self.sample.classes) - 1, self.basis.size)
        scores = self.basis.log_odds(direction.reshape(shape), self.sample.X)
        return scores[y, np.arange(len(y))] - scores

    def tied_space(self, tied: Bools) -> Floats:
        """The directions that change no margin of the `tied` contests."""
        sample, basis = self.sample, self.basis
        g, q = len(sample.classes), basis.size
        products = np.zeros((g, q, g, q))
        for own in range(g):
            members = np.flatnonzero(sample.y == own)
            for block in blocks(len(members), 4096):
                Z = basis.whitened(sample.X[members[block]])
                for rival, chosen in enumerate(tied[:, members[block]]):
                    products[own, :, rival] += Z[:, chosen] @ Z[:, chosen].T
        sizes, directions = unattended(np.linalg.eigh, sum_over_pairs(products))
        return directions[:, sizes <= 1e-13 * sizes[-1]]

    def win_most(
        self, space: Floats, wanted: Bools, *, all_or_none: bool = False
    ) -> tuple[Bools, Floats, Floats]:
        """The `wanted` contests that can be won with none lost, the space left, and a direction.

        The estimates have diverged along such a direction, so their projection nearly always
        serves. Where it does not, linear programs on a growing set of contests decide.
        """
        direction = space @ (space.T @ self.estimate)
        won = wanted & self._movable(space)
        working = np.zeros_like(won)
        while not all_or_none or (won == wanted).all():
            margins = self.margins(direction)
            short = np.flatnonzero(won & ~working & (margins < 0.5))
            if not len(short):
                break
            if space.shape[1] > _MOST_UNKNOWNS:
                # The likelihood is flat to rounding in this space: as good as separated.
                return won & (not all_or_none), space, direction
            working.flat[short[np.argsort(margins.flat[short])[: 200 + 4 * space.shape[1]]]] = True
            contests = np.flatnonzero(working & won)
            gradients = self._gradients(contests) @ space
            position, stuck = unattended(_linear_program, gradients, long=20_000)
            direction = space @ position
            if stuck.any():
                space = space @ _null_space(gradients[stuck])
                won.flat[contests[stuck]] = False
                won &= self._movable(space)
        return won, space, direction

    def fewest_terms(self, space: Floats, won: Bools, direction: Floats) -> list[Term]:
        """Terms that suffice to win the contests `won`. A short list is pruned to a minimal one."""
        sample, basis = self.sample, self.basis
        standardise = basis.to_standardized
        owners = [sample.columns[j].term for j in basis.kept]
        shape = len(sample.classes) - 1, basis.size

        def suffice(terms: list[Term]) -> bool:
            others = standardise[[owner not in terms for owner in owners]]
            slopes = (others @ space.reshape(*shape, -1)).reshape(-1, space.shape[1])
            found = self.win_most(space @ _null_space(slopes), won, all_or_none=True)[0]
            return bool((found == won).all())

        slopes = direction.reshape(shape) @ standardise.T
        sizes: dict[Term, float] = {}
        for owner, size in zip(owners, np.ptp(np.r_[slopes, 0 * slopes[:1]], axis=0), strict=True):
            sizes[owner] = max(size, sizes.get(owner, 0))
        least = _ZERO * max(sizes.values())
        terms = sorted((term for term in sizes if sizes[term] > least), key=lambda t: -sizes[t])
        for length in (1, 3, _MOST_PRUNED):
            if length < len(terms) and suffice(terms[:length]):
                terms = terms[:length]
        if len(terms) <= _MOST_PRUNED:
            for term in terms[::-1]:
                rest = [other for other in terms if other != term]
                if rest and suffice(rest):
                    terms = rest
        return [term for term in sample.terms if term in terms]

    def _movable(self, space: Floats) -> Bools:
        """The contests whose margin varies in the space. Two random directions show which."""
        first, second = np.random.default_rng(0).normal(size=(2, space.shape[1])) @ space.T
        return np.hypot(self.margins(first), self.margins(second)) > _ZERO

    def _gradients(self, contests: Ints) -> Floats:
        """A row per contest that, times a direction, gives its margin."""
        sample = self.sample
        rivals, rows = np.divmod(contests, len(sample.y))
        indicator = np.eye(len(sample.classes))[:, 1:]
        signs = indicator[sample.y[rows]] - indicator[rivals]
        Z = self.basis.whitened(sample.X[rows])
        return (signs[:, :, None] * Z.T[:, None]).reshape(len(contests), -1)


def _linear_program(gradients: Floats) -> tuple[Floats, Bools]:
    """A point with no negative margin and as many as possible at least 1; and those stuck at 0."""
    from scipy import sparse
    from scipy.optimize import linprog

    contests, unknowns = gradients.shape
    solution = linprog(
        np.r_[np.zeros(unknowns), -np.ones(contests)],
        A_ub=sparse.hstack([sparse.csr_array(-gradients), sparse.identity(contests)]),
        b_ub=np.zeros(contests),
        bounds=[(None, None)] * unknowns + [(0, 1)] * contests,
    ).x
    if solution is None:  # the solver lost its way in rounding, so nothing is shown to be won
        return np.zeros(unknowns), np.ones(contests, dtype=bool)
    return solution[:unknowns], solution[unknowns:] < 0.5


def _null_space(matrix: Floats) -> Floats:
    _, sizes, directions = unattended(
        np.linalg.svd, matrix, full_matrices=len(matrix) < matrix.shape[1]
    )
    return directions[np.count_nonzero(sizes > _ZERO) :].T
