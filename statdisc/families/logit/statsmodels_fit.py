"""A logit as statsmodels' own results object."""

from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError
from statdisc.core.sample import Sample, repeated_rows
from statdisc.core.types import Floats


def as_statsmodels(
    sample: Sample, exog: pd.DataFrame, response: pd.Series, start: Floats, robust: Floats | None
) -> Any:
    """The model fitted from our estimates on. `response` is 0 for the reference class.

    With groups, our `robust` covariance replaces the plain one, and tests go by Student's t.
    """
    from statsmodels.discrete.discrete_model import Logit, MNLogit
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    binary, start = len(sample.classes) == 2, start.ravel(order="F")
    if binary and sample.weights is not None:
        results = GLM(response, exog, Binomial(), freq_weights=sample.weights).fit(start, tol=1e-12)
    else:
        if sample.weights is not None:
            if (rows := repeated_rows(sample.weights, exog.shape[1])) is None:
                raise StatdiscError(
                    "statsmodels' multinomial logit takes no weights, and these are fractions or "
                    "too large to be written out as rows."
                )
            exog, response = exog.iloc[rows], response.iloc[rows]
        results = (Logit if binary else MNLogit)(response, exog).fit(start, disp=False)
    if robust is not None:
        assert sample.groups is not None
        inner = results._results  # noqa: SLF001 (its wrapper passes on no attribute that is set)
        inner.cov_params_default, inner.cov_type = np.array(robust), "cluster"
        inner.cov_kwds = {"description": "Standard errors are cluster-robust."}
        inner.use_t, inner.df_resid_inference = True, int(sample.groups.max())
        for name in ("bse", "tvalues", "pvalues"):
            inner._cache.pop(name, None)  # noqa: SLF001
    return results
