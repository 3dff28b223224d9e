"""What CART and C4.5 trees have in common."""

import numpy as np

from statdisc.core.types import Floats


def posteriors(counts: Floats, factors: Floats, priors: Floats) -> Floats:
    """Rows of class counts as posteriors; the priors where only classes of prior 0 occur."""
    mass = counts * factors
    total = mass.sum(axis=1, keepdims=True)
    return np.divide(mass, total, out=np.tile(priors, (len(mass), 1)), where=total > 0)
