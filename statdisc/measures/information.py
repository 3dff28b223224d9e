"""Mutual information and symmetrical uncertainty between a feature and the class."""

from collections.abc import Sequence

import numpy as np

from statdisc.base.types import Floats
from statdisc.learn.sample import Sample
from statdisc.measures.features import Feature, join


def entropy(feature: Feature, weights: Floats | None) -> float:
    """The entropy of a feature, in bits."""
    counts = np.bincount(feature.codes, weights)
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares @ np.log2(shares)))


def information(features: Sequence[Feature], sample: Sample) -> tuple[Floats, Floats]:
    """Each feature's mutual information I with the class, in bits, and 2 I / (H(x) + H(y))."""
    classes = Feature(sample.y, len(sample.classes))
    apart = np.array([entropy(feature, sample.weights) for feature in features])
    apart += entropy(classes, sample.weights)
    jointly = [entropy(join([feature, classes]), sample.weights) for feature in features]
    mutual = apart - np.array(jointly)
    mutual[mutual < 1e-14] = 0  # rounding error of the entropies
    return mutual, np.divide(2 * mutual, apart, out=np.zeros(len(mutual)), where=mutual > 0)


def ranking(uncertainty: Floats, names: Sequence[str]) -> list[int]:
    """Positions by falling symmetrical uncertainty. Ties go by name, not by column order."""
    rounded = np.round(uncertainty, 12)
    return sorted(range(len(names)), key=lambda j: (-rounded[j], names[j]))
