"""Several fits judged on the same rows and the same splits."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from statdisc.core.errors import StatdiscError, count, quote
from statdisc.formula.frame import read_frame
from statdisc.resampling.refits import Effort
from statdisc.resampling.resolve import is_apparent, is_test_data, repeatable
from statdisc.results.comparison import Comparison
from statdisc.results.fit import Fit

Fits = Mapping[Hashable, Fit[Any]]


def compare_fits(fits: Fits, how: Any, effort: Effort) -> Comparison:
    """The work of `statdisc.compare`."""
    notes = []
    if is_test_data(how):
        frame = read_frame(how)
        usable = np.logical_and.reduce([fit._assessor.usable(frame) for fit in fits.values()])
        estimates = {name: fit._assessor.on_test_data(frame, usable) for name, fit in fits.items()}
        _check_classes(fits)
    else:
        common = _on_common_rows(fits)
        if any(common[name] is not fit for name, fit in fits.items()):
            rows = len(next(iter(common.values()))._sample.y)
            notes.append(f"The models were refitted to the {count(rows, 'row')} that all can use.")
        fits = common
        _check_same_cases(fits)
        if not is_apparent(how):
            how = repeatable(how, next(iter(fits.values()))._design.sample)
        estimates = {name: fit._assessor.error(how, effort) for name, fit in fits.items()}
    apparent = {name: fit._assessor.apparent.rate for name, fit in fits.items()}
    return Comparison(estimates, apparent, notes)


def _on_common_rows(fits: Fits) -> Fits:
    """The fits on the rows that they share: by position in one frame, else by index label."""
    designs = [fit._design for fit in fits.values()]
    if all(design.frame.index.equals(designs[0].frame.index) for design in designs):
        keys = [np.arange(len(design.frame)) for design in designs]
    elif all(design.frame.index.is_unique for design in designs):
        every = reduce(lambda a, b: a.union(b, sort=False), (d.frame.index for d in designs))
        keys = [every.get_indexer(design.frame.index) for design in designs]
    else:
        raise StatdiscError(
            "The models were fitted to different frames, whose rows cannot be matched because "
            "index labels repeat. Fit them to one frame."
        )
    used = [key if d.rows is None else key[d.rows] for key, d in zip(keys, designs, strict=True)]
    shared = reduce(np.intersect1d, used)
    if not len(shared):
        raise StatdiscError("The models have no row in common. Fit them to one frame.")
    return {
        name: fit if len(own) == len(shared) else fit.update(subset=np.isin(key, shared))
        for (name, fit), key, own in zip(fits.items(), keys, used, strict=True)
    }


def _check_classes(fits: Fits) -> None:
    (first, one), *others = fits.items()
    for name, fit in others:
        if set(fit.classes) != set(one.classes):
            raise StatdiscError(f"{quote(first)} and {quote(name)} have different classes.")


def _check_same_cases(fits: Fits) -> None:
    _check_classes(fits)
    (first, one), *others = fits.items()
    for name, fit in others:
        recoded = one._labels.get_indexer(fit._labels)[fit._sample.y]
        agree = {
            "order of rows": fit._row_index.equals(one._row_index),
            "response": np.array_equal(recoded, one._sample.y),
            "weights": np.array_equal(fit._sample.w, one._sample.w),
        }
        for what in (what for what, same in agree.items() if not same):
            raise StatdiscError(
                f"{quote(first)} and {quote(name)} differ in their {what}, so they cannot be "
                "compared on the same splits. Fit them to one frame, or pass test data."
            )
