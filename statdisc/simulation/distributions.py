"""scipy's several kinds of distribution behind one interface, with observations in rows."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from itertools import groupby
from typing import Any

import numpy as np

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats


class Distribution(ABC):
    """The distribution of one class."""

    description: str
    discrete: tuple[bool, ...]  # for each variable, whether it has probabilities and not a density
    normal: tuple[Floats, Floats] | None  # if it is known to be normal

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Draw `n` random rows."""

    @abstractmethod
    def log_density(self, X: Floats) -> Floats:
        """The log density at each row, which is minus infinity outside the support."""


def as_distribution(label: Hashable, given: Any) -> Distribution:
    """One scipy distribution, or a list of them for independent variables."""
    if isinstance(given, list | tuple) and given:
        return _Independent([as_distribution(label, part) for part in given])
    if _is_singular(given):
        raise StatdiscError(
            f"The covariance of class {quote(label)} is singular: it has no density."
        )
    try:
        return _Scipy(given)
    except (AttributeError, TypeError, ValueError) as error:
        raise StatdiscError(
            f"Class {quote(label)} needs one scipy distribution with valid parameters, such as "
            "norm(0, 1) or multivariate_normal(mean, cov), or a list of them for independent "
            f"variables. It has a {type(given).__name__}: {error}"
        ) from error


class _Scipy(Distribution):
    """A frozen distribution (``rvs``) or a random variable (``sample``), checked by a few draws."""

    def __init__(self, given: Any) -> None:
        self._given = given
        drawn = self.draw(7, np.random.default_rng(0))
        with np.errstate(all="ignore"):
            # Random variables have both functions; the mass of a continuous one is 0.
            has_mass = hasattr(given, "logpmf") and np.isfinite(self._call("logpmf", drawn)).all()
        self.discrete = (bool(has_mass),) * drawn.shape[1]
        if np.isnan(drawn).any() or np.isnan(self.log_density(drawn)).any():
            raise ValueError("it gives no numbers")
        self.normal = _normal_moments(given)
        self.description = _describe(given)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        if hasattr(self._given, "rvs"):
            values = self._given.rvs(size=n, random_state=rng)
        else:
            values = self._given.sample(n, rng=rng)
        return np.asarray(values, dtype=float).reshape(n, -1)

    def log_density(self, X: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._call("logpmf" if self.discrete[0] else "logpdf", X)

    def _call(self, function: str, X: Floats) -> Floats:
        # Of scipy's distributions, the Dirichlet alone wants observations in columns.
        points = X[:, 0] if X.shape[1] == 1 else X.T if _kind(self._given) == "dirichlet" else X
        return np.reshape(getattr(self._given, function)(points), len(X))


class _Independent(Distribution):
    """Variables, or groups of them, side by side."""

    def __init__(self, parts: list[Distribution]) -> None:
        from scipy.linalg import block_diag

        self._parts = parts
        runs = [(text, len(list(run))) for text, run in groupby(part.description for part in parts)]
        shown = [f"{times} x {text}".removeprefix("1 x ") for text, times in runs[:3]]
        self.description = ", ".join([*shown, "..."] if len(runs) > 3 else shown)
        self.discrete = tuple(flag for part in parts for flag in part.discrete)
        self.normal = None
        moments = [part.normal for part in parts if part.normal]
        if len(moments) == len(parts):
            means, covariances = zip(*moments, strict=True)
            self.normal = np.concatenate(means), block_diag(*covariances)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        return np.hstack([part.draw(n, rng) for part in self._parts])

    def log_density(self, X: Floats) -> Floats:
        ends = np.cumsum([len(part.discrete) for part in self._parts])
        pairs = zip(self._parts, np.hsplit(X, ends[:-1]), strict=True)
        return np.sum([part.log_density(columns) for part, columns in pairs], axis=0)


def _kind(given: Any) -> str:
    """``"norm"``, ``"multivariate_normal"``, ``"Normal"`` and so on."""
    family = type(getattr(given, "dist", given))
    ours = family.__module__.startswith("scipy.")
    return family.__name__.removesuffix("_frozen").removesuffix("_gen") if ours else ""


def _describe(given: Any) -> str:
    """``norm(0, scale=2)`` where scipy keeps the arguments, else the family alone."""
    family = _kind(given) or type(given).__name__
    if not hasattr(given, "kwds"):
        return family
    named = [f"{name}={float(value):.4g}" for name, value in given.kwds.items()]
    return f"{family}({', '.join([f'{float(value):.4g}' for value in given.args] + named)})"


def _is_singular(given: Any) -> bool:
    covariance = getattr(given, "cov_object", None)
    return covariance is not None and covariance.rank < given.dim


def _normal_moments(given: Any) -> tuple[Floats, Floats] | None:
    match _kind(given):
        case "multivariate_normal":
            return given.mean, given.cov
        case "norm":
            return np.atleast_1d(given.mean()), np.atleast_2d(given.var())
        case "Normal" | "StandardNormal":
            return np.atleast_1d(given.mean()), np.atleast_2d(given.variance())
    return None
