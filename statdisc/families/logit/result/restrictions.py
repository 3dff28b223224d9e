"""What the tests of `anova` restrict: a term, a variable, or all that a smaller fit lacks."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import RowsNeeded, StatdiscError, count, listing
from statdisc.base.types import Floats
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.curves import Curves, combination
from statdisc.families.logit.inference import Restriction
from statdisc.learn.sample import BaseSample
from statdisc.learn.step import Kept
from statdisc.origin.origin import Origin, Rows
from statdisc.origin.saved import Saved
from statdisc.prep.each_column import Logged, Scaled

_OTHER_WAY = "sd.compare sets any two rules side by side."


def learning_sample(origin: Origin[Any]) -> BaseSample:
    """The rows that a likelihood-ratio test refits."""
    try:
        return origin.learned("anova()").sample
    except RowsNeeded as error:
        raise StatdiscError(f"{error} anova(by='variable', test='wald') needs no rows.") from None


def of_terms(origin: Origin[Any]) -> tuple[pd.Index, list[Restriction]]:
    """Each term given all those that do not contain it."""
    sample = learning_sample(origin)
    index = pd.Index([term.name for term in sample.terms], name="term")
    return index, [Restriction.of_term(term, sample) for term in sample.terms]


def of_variables(origin: Origin[Any], curves: Curves) -> tuple[pd.Index, list[Restriction]]:
    """Each variable in all its terms, in its interactions, and beyond a straight line."""
    pipeline = origin.pipeline
    if mixing := [t for t in pipeline.transforms if not isinstance(t, Kept | Logged | Scaled)]:
        raise StatdiscError(
            f"The step {mixing[0].title} mixes the columns, so no variable has terms of its own to "
            "test. anova() tests the prepared columns, and permutation_importance() the variables."
        )
    design = {column.name: j for j, column in enumerate(pipeline.inputs)}
    places = {design[column.name]: k for k, column in enumerate(pipeline.columns)}
    found = dict(curves.restrictions(places, bends=not pipeline.transforms))
    names, tests = (
        pd.Categorical(x, list(dict.fromkeys(x))) for x in np.reshape([*found], (-1, 2)).T
    )
    levels, codes = [names.categories, tests.categories], [names.codes, tests.codes]
    return pd.MultiIndex(levels, codes, names=["variable", "test"]), list(found.values())


def as_equations(restriction: Restriction, basis: Basis, size: int) -> Floats:
    """The matrix R of ``R b = 0``, for `size` coefficients that end with those of the basis."""
    from scipy.linalg import null_space

    places = np.flatnonzero(np.isin(basis.kept, restriction.tested))
    own, spread = np.eye(len(places)), basis.spread[places]
    if restriction.combined is not None:
        own = null_space(restriction.combined[basis.kept[places]].T * spread).T * spread
    matrix = np.zeros((len(own), size))
    matrix[:, size - len(basis.kept) + places] = own
    return matrix


def of_smaller(larger: Origin[Any], smaller: Origin[Any]) -> Restriction:
    """All that the smaller fit lacks. It must have the same cases, and be nested in the larger."""
    _check_same_cases(larger, smaller)
    names, own = ([column.name for column in each.pipeline.columns] for each in (larger, smaller))
    every, prepared = (
        np.arange(len(names)),
        larger.pipeline.transforms or smaller.pipeline.transforms,
    )
    in_memory = isinstance(larger, Rows) and isinstance(smaller, Rows)
    if (intercept := larger.pipeline.rule.basis.intercept) != smaller.pipeline.rule.basis.intercept:
        raise StatdiscError("anova() needs an intercept in both fits, or in neither.")
    if not in_memory or larger.overview.n_filled:
        if set(own) <= set(names) and not prepared:
            return Restriction(every[np.isin(names, own)], every[~np.isin(names, own)])
        raise StatdiscError(
            f"The larger fit has no column {listing([n for n in own if n not in names] or own)}. "
            "Only for complete rows in memory can anova() find out whether it is nested even so."
        )
    X, fewer = (each.rows("anova()").sample.X for each in (larger, smaller))
    made = partial(combination, X, constant=intercept)
    if (combined := made(fewer)) is None:
        lost = [name for name, x in zip(own, fewer.T, strict=True) if made(x) is None]
        raise StatdiscError(
            f"The fits are not nested: the larger cannot make {listing(lost)}. {_OTHER_WAY}"
        )
    return Restriction(every[:0], every, combined)


def by_likelihoods(larger: Origin[Any], smaller: Origin[Any]) -> bool:
    """Whether a fit has no rows, and the two log-likelihoods are all that the test needs."""
    plain = all(
        not (each.overview.n_groups or each.overview.n_filled or each.pipeline.rule.with_penalty)
        for each in (larger, smaller)
    )
    return plain and isinstance(larger, Saved)


def _check_same_cases(larger: Origin[Any], smaller: Origin[Any]) -> None:
    a, b = larger.overview, smaller.overview
    responses = {
        (e.response.name, e.classes) for e in (x.pipeline.encoder for x in (larger, smaller))
    }
    if len(responses) > 1:
        raise StatdiscError("anova() needs two fits with the same response and the same classes.")
    same = np.allclose(a.counts, b.counts, 1e-12) and a.n_groups == b.n_groups
    if same and isinstance(larger, Rows) and isinstance(smaller, Rows):
        one, other = larger.sample, smaller.sample
        same = np.array_equal(one.y, other.y) and np.array_equal(one.w, other.w)
        same = same and larger.design.index.equals(smaller.design.index)
    if not same:
        sizes = " and ".join(count(each.counts.sum(), "case") for each in (a, b))
        raise StatdiscError(
            f"anova() needs two fits to the same rows, weights and groups, and these ({sizes}) "
            "differ. If a variable has gaps, drop its incomplete rows for both fits."
        )
