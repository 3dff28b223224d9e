"""Steps for ``prepare=``, which turn the formula's columns into those that the method sees."""

from statdisc.prep.components import pca
from statdisc.prep.covariates import adjust
from statdisc.prep.each_column import log, scale, screen
from statdisc.prep.each_row import clr, savgol, snv

__all__ = ["adjust", "clr", "log", "pca", "savgol", "scale", "screen", "snv"]


def __dir__() -> list[str]:
    return __all__
