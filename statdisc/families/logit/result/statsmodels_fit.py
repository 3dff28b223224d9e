"""A logit as statsmodels' own results object."""

from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.learn.sample import Sample, repeated_rows


def as_statsmodels(
    sample: Sample,
    exog: pd.DataFrame,
    response: pd.Series,
    covariance: pd.DataFrame,
    wald: pd.DataFrame,
    overall: float,
) -> Any:
    """The model fitted from our estimates on. `response` is 0 for the reference class.

    With groups, our covariance replaces the plain one, but for the terms that have no test.
    statsmodels has one t distribution for all terms, and gets the one whose 95% intervals are at
    least as wide as those of our `wald` table. `overall` replaces its likelihood ratio's p-value.
    """
    from scipy.special import stdtridf
    from statsmodels.discrete.discrete_model import Logit, MNLogit
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    binary, start = len(sample.classes) == 2, wald["estimate"].to_numpy()
    if sample.intercept:
        exog.insert(0, "Intercept", 1.0)
    exog.columns = wald.index.get_level_values(1)[: exog.shape[1]].tolist()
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
    if sample.groups is not None:
        tested = np.where(wald["p"].isna(), np.nan, 1)
        widest = ((wald["upper"] - wald["lower"]) / wald["se"]).max() / 2
        inner = results._results  # noqa: SLF001 (its wrapper passes on no attribute that is set)
        inner.cov_params_default = covariance.to_numpy() * np.outer(tested, tested)
        inner.cov_type = "cluster"
        inner.cov_kwds = {"description": "Standard errors are cluster-robust."}
        inner.use_t = True
        inner.df_resid_inference = min(stdtridf(0.975, widest), sample.groups.max())
        for name in ("bse", "tvalues", "pvalues"):
            inner._cache.pop(name, None)  # noqa: SLF001
        inner._cache["llr_pvalue"] = overall  # noqa: SLF001
    return results
