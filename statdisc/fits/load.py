"""Opening a saved fit."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import statdisc
from statdisc.base.checks import with_keyword_hints
from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.fits.fit import Fit, as_fit
from statdisc.store.document import WrongClass, origin_from
from statdisc.store.file import damaged, read_file


@with_keyword_hints
def load(
    path: str | os.PathLike[str], functions: Mapping[str, Callable[..., Any]] | None = None
) -> Fit[Any]:
    """Open a fit that `Fit.save` wrote, in this release or an earlier one.

    The result predicts as the saved fit did, and takes test data in `Fit.error`. It has the fit's
    tables and the error estimates that were made before saving. Anything that needs the learning
    rows raises an error that says so. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file to read.
    functions : mapping, optional
        Any functions of your own that the formula calls, by the names that they have in the
        formula, and any `Transform` classes of your own, by their names.

    Returns
    -------
    Fit
        Of the same class as the fit that was saved, such as `LinearFit`.

    Examples
    --------
    >>> import statdisc as sd
    >>> def area(length, width):
    ...     return length * width
    >>> fit = sd.lda("species ~ area(petal_length, petal_width)", sd.datasets.load("iris"))
    >>> fit.save("iris.json")
    >>> rule = sd.load("iris.json", functions={"area": area})
    >>> rule.predict({"petal_length": 4.5, "petal_width": 1.4}).tolist()
    ['versicolor']
    """
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise StatdiscError(
            f"functions must map names to functions, as in {{'f': f}}, not {quote(functions)}."
        )
    content = read_file(path)
    needed = content.get("functions")
    needed = [name for name in needed if isinstance(name, str)] if isinstance(needed, list) else []
    if lacking := [name for name in needed if name not in functions]:
        raise StatdiscError(
            f"The fit in {quote(str(path))} calls {listing(lacking)}, and a file holds no code. "
            f"Pass the function or class by name, as in functions={{{quote(lacking[0])}: ...}}."
        )
    try:
        with np.errstate(all="ignore"):
            pipeline = (origin := origin_from(content, functions)).pipeline
            # What the checks of shapes and ranges cannot see fails here, and not in later use.
            proba = pipeline.score_prepared(np.zeros((1, len(pipeline.columns)))).proba
            if proba.shape != (1, len(pipeline.labels)) or not np.isclose(proba.sum(), 1):
                raise ValueError("its rule gives no probabilities")
            fit = as_fit(origin)
            repr([fit.summary(None), fit.errors() if origin.has_apparent else None])
    except WrongClass:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") if isinstance(error, ValueError) else repr(error)
        if content.get("statdisc", statdisc.__version__) == statdisc.__version__:
            raise damaged(path, cause[:300]) from error
        raise StatdiscError(
            f"{quote(str(path))} is damaged, or needs a later release: {cause[:300]}. It was saved "
            f"by statdisc {quote(content['statdisc'])}. Upgrade statdisc if yours is older."
        ) from error
    return fit
