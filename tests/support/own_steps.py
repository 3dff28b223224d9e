"""Steps as a user would write them, with public names alone."""

from dataclasses import dataclass

import numpy as np

import statdisc as sd


@dataclass(frozen=True)
class Projection(sd.Transform):
    centre: np.ndarray
    axes: np.ndarray

    def apply(self, X):
        return (X - self.centre) @ self.axes

    def names(self, names):
        return [f"PC{k + 1}" for k in range(self.axes.shape[1])]

    def written_out(self, work, columns):
        each = zip(self.names(()), -self.centre @ self.axes, self.axes.T, strict=True)
        return [work.linear(name, constant, slopes, columns) for name, constant, slopes in each]


@dataclass(frozen=True)
class Components(sd.Step):
    k: int = 2

    uses_classes = False

    def fit(self, sample):
        centre = np.average(sample.X, axis=0, weights=sample.w)
        deviations = (sample.X - centre) * np.sqrt(sample.w)[:, None]
        return Projection(centre, np.linalg.svd(deviations, full_matrices=False)[2][: self.k].T)


@dataclass(frozen=True)
class Best(sd.Transform):
    places: np.ndarray

    def apply(self, X):
        return X[:, self.places]

    def names(self, names):
        return [names[j] for j in self.places]


@dataclass(frozen=True)
class Screen(sd.Step):
    """The columns whose class means lie farthest apart."""

    size: int = 5

    def fit(self, sample):
        members = (sample.y == np.arange(len(sample.classes))[:, None]) * sample.w
        gaps = np.ptp(members @ sample.X / sample.counts[:, None], axis=0)
        return Best(np.sort(np.argsort(-gaps)[: self.size]))


@dataclass(frozen=True)
class ClassContrast(sd.Step):
    """The one direction from the first class's mean to the second's."""

    def fit(self, sample):
        first, second = (sample.X[sample.y == r].mean(axis=0) for r in (0, 1))
        return Projection(first, (second - first)[:, None])
