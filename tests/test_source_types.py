"""Every column type of every engine gives the fit of a plain frame, or an error that names it."""

import warnings
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from tests.column_types import TYPES, build

ROWS = 60
PLAIN = [("y ~ x + v", {}), ("y ~ .", {})]
ROLES = [("v ~ x", {}), ("y ~ x + C(v)", {}), ("y ~ x", {"groups": "v"}), ("y ~ x", {"folds": "v"})]
ROLES += [("y ~ x", {"weights": "v"}), ("y ~ x + is.na(v)", {})]
#: By kind of column, the terms that depend most on how it is read. `a` and `b` are its values.
TERMS = {
    "number": ["I(v > b)", "cut(v, c(-Inf, a, b, Inf))", "v.ge(b)", "I(v == b)", "scale(v)"],
    "label": ["as.numeric(v)", "I(v == b)", "nchar(v)", "relevel(v, b)"],
    "flag": ["I(!v)", "I(v + v)", "ifelse(v, x, 0)"],
    "time": ["I(v > b)", "v.dt.days", "v.dt.day"],
    "nested": ["I(v == 1)"],
}
TERMS["number"] += ["I(v * v)", "I(v >= median(v))", "np.cbrt(v)", "poly(v, 1)"]


def uses(kind):
    return [*ROLES, *((f"y ~ x + {term}", {}) for term in TERMS[kind])]


def fitted(formula, data, a, b, folds=None, **arguments):
    """The fit and its figures, or else its error."""
    try:
        fit = sd.lda(formula, data, **arguments)
        loss = fit.error(sd.CV(folds) if folds else "apparent")
        return fit, [fit.nobs, loss.log_loss, loss.se]
    except sd.StatdiscError as error:
        return None, str(error)


def compare(data, frame, formula, arguments, cuts, *, may_refuse=None):
    (expected, figures), (fit, found) = (
        fitted(formula, each, *cuts, **arguments) for each in (frame, data)
    )
    if fit is None:
        assert expected is None or (may_refuse and may_refuse in found), found
        assert found == figures or "'v'" in found or "missing values" in found, figures
        return
    assert expected is not None, figures
    assert fit.classes == expected.classes
    if "scale" not in formula or "folds" not in arguments:
        assert_allclose(found, figures, rtol=1e-9)
    assert_allclose(fit.means, expected.means, rtol=1e-9, atol=1e-12)
    proba = expected.predict_proba(frame)
    assert_allclose(fit.predict_proba(frame), proba, atol=1e-9)
    assert expected.error(data).log_loss == pytest.approx(expected.error(frame).log_loss)
    if hasattr(data, "compute"):
        lazy = expected.predict_proba(data).compute()
        assert_allclose(np.sort(lazy, axis=0), np.sort(proba, axis=0), atol=1e-9)
    elif hasattr(data, "__len__") and not hasattr(data, "sql_query"):
        assert_allclose(expected.predict_proba(data), proba, atol=1e-9)


def check(engine, name, r, gaps, chosen, folder):
    values, kind = TYPES[engine][name]
    if kind is None:
        pytest.skip("This version of the engine lacks the type.")
    which = r.permutation(ROWS) % 4
    others = {"y": np.where(which + r.normal(size=ROWS) > 1.5, "p", "q"), "x": r.normal(size=ROWS)}
    cells = [None if gaps and r.random() < 0.15 else values.cells[k] for k in which]
    frame = pd.DataFrame(others).assign(v=values.plain(cells))
    cuts = values.plain(values.cells)[1:3].tolist()
    source, table = build(engine, kind, others, cells, folder)
    refusal = "does not keep" if name in ("dictionary", "Categorical") else None
    for formula, arguments in chosen:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sd.StatdiscWarning)
            compare(source, frame, formula, arguments, cuts, may_refuse=refusal)
            if table is not None:
                compare(table, frame, formula, arguments, cuts)
