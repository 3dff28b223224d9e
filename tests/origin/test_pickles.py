"""A pickle holds only what the fit used, and answers as the fit did or says what it lacks."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import statdisc as sd
from tests.support import mixed, quietly

SECRET = 987.654321
KEPT = np.arange(90) % 6 > 0


def private():
    """Whatever a fit to the `KEPT` rows has no use for says "secret", or is the secret number."""
    data, k = mixed(0), np.arange(90)
    tag = np.where(KEPT, "row ", "secret ")
    data = data.assign(
        name=[f"secret name {i}" for i in k],
        other=SECRET,
        x3=np.cos(k),
        x1=data["x1"].where(KEPT, SECRET),
        text=data["g"].where(KEPT, "a secret"),
        g=data["g"].where(KEPT, "a secret").astype("category"),
        site=pd.Categorical(np.char.add(tag, (k % 15).astype(str))),
        w=np.where(KEPT, 1 + k % 2, SECRET),
    )
    data.attrs["note"] = "secret"
    return data.set_axis(pd.MultiIndex.from_arrays([tag, k]))


def reveals(thing):
    stored = pickle.dumps(thing)
    return b"secret" in stored or any(np.array(SECRET, t).tobytes() in stored for t in ("<d", ">d"))


def again(thing):
    return pickle.loads(pickle.dumps(thing))


def test_unused_columns_and_rows_stay_behind():
    iris = sd.datasets.load("iris").assign(name=[f"secret {i}" for i in range(150)])
    assert not reveals(sd.lda("species ~ petal_length", iris))
    tall = pd.concat([iris] * 1000, ignore_index=True)
    assert len(pickle.dumps(sd.lda("species ~ petal_length", tall, subset=tall.index < 150))) < 2e4


D = private()
CALLS = {
    "plain": lambda: sd.lda("y ~ x1 + g", D, subset=KEPT),
    "a dot": lambda: sd.qda(
        "y ~ . - name - other - text - g", D, subset=KEPT, weights="w", groups="site"
    ),
    "vectors": lambda: sd.knn("y ~ x1", D, subset=D["x1"] < 900, weights=D["w"], groups=D["site"]),
    "terms": lambda: sd.lda("y ~ scale(x1) + as.numeric(g) + I(g == 'u')", D, subset=KEPT),
    "codes of text": lambda: sd.tree(
        "y ~ I(x1 - mean(x1) * as.numeric(text)) + C(g)", D, subset=KEPT
    ),
    "the scope": lambda: sd.multilogit("D$y ~ I(x1 - D.x3.mean()) + D$x2", D, subset=KEPT),
    "a search": lambda: sd.tune(
        sd.knn("y ~ x1", D, subset=KEPT), k=[1, 3], how=sd.CV(3, groups=D["site"])
    ),
    "a selection": lambda: sd.stepwise("y ~ x1 + x2 + x3", D, subset=KEPT),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_pickle_reveals_nothing_unused_and_gives_the_same_answers(call):
    fit = quietly(call)()
    results = [fit.error(sd.CV(3)), fit.confusion(), quietly(fit.summary)(None)]
    assert not reveals([fit, *results])
    twin = again(again(fit))
    for ask in (
        lambda f: f.predict_proba(),
        lambda f: f.predict_proba(D[KEPT]),
        lambda f: f.cases(how=sd.CV(3, seed=5)),
        lambda f: f.update(priors="equal").predict_proba(),
    ):
        assert_frame_equal(quietly(ask)(twin), quietly(ask)(fit))
    assert quietly(twin.summary)(None).as_text() == results[-1].as_text()


def test_results_that_refer_to_fits_reveal_nothing():
    fits = [method("y ~ x1 + x2", D, subset=KEPT) for method in (sd.lda, sd.qda)]
    fit, how = fits[0], sd.CV(3, groups=D["site"])
    results = [sd.compare(fits, how=how), fit.errors(how), fit.diagnostics("a", how)]
    assert not reveals([*results, sd.calibrate(fit, how=how), fit.feature_measures(permutations=2)])


def test_a_fit_in_memory_and_its_deep_copy_lose_nothing():
    fit = sd.lda("y ~ x1 + I(g == 'u')", D, subset=KEPT)
    pickle.dumps(fit)
    expected = sd.lda("y ~ x1 + I(g == 'u') + x3", D).predict_proba()
    for each in (fit, copy.deepcopy(fit)):
        assert_frame_equal(each.update(". ~ . + x3", subset=None).predict_proba(), expected)
        assert len(each.predict(D)) == 90


def test_an_unpickled_fit_is_updated_on_what_it_has_or_is_given():
    fit = CALLS["a dot"]()
    twin = again(fit)
    for change in (
        lambda f: f.update(". ~ . - x2 + I(x1^2)"),
        lambda f: f.update(groups=None, weights=np.arange(90) % 3 + 1),
        lambda f: f.update(data=D, subset=KEPT & (D["x2"] > -1)),
    ):
        assert_frame_equal(change(twin).predict_proba(), change(fit).predict_proba())
    how = sd.CV(folds=np.arange(90) % 4)
    assert twin.update(groups=None).error(how).rate == fit.update(groups=None).error(how).rate


def test_what_needs_more_than_the_pickle_holds_says_so():
    twin = again(CALLS["plain"]())
    for call in (
        lambda: twin.update(". ~ . + x2"),
        lambda: twin.update(groups="site"),
        lambda: twin.error(sd.CV(groups="site")),
        lambda: twin.update(subset=None),
        lambda: twin.update(data=D),
        lambda: again(CALLS["the scope"]()).update(". ~ . + I(x1^2)"),
    ):
        with pytest.raises(sd.StatdiscError, match="pickle"):
            call()


def test_dropped_rows_stay_behind_and_are_still_counted():
    data = D.assign(x2=D["x2"].where(KEPT))
    fit = sd.lda("y ~ x1 + x2", data)
    assert not reveals(fit)
    twin = again(fit)
    assert twin.summary().as_text() == fit.summary().as_text()
    assert twin.update(". ~ . + x1:x2").n_dropped == 15
    for call in (twin.predict, lambda: twin.update(". ~ x1"), lambda: twin.update(missing="raise")):
        with pytest.raises(sd.StatdiscError, match="dropped, which a pickle leaves out"):
            call()
    assert twin.update(". ~ x1", data=data).nobs == 90


@pytest.mark.parametrize("engine", ["polars", "dask"])
def test_a_source_is_kept_only_as_a_reference_to_files(engine, tmp_path):
    data = D.reset_index(drop=True)
    data.attrs = {}
    data[["y", "x2", "name"]].to_parquet(path := tmp_path / "data.parquet")
    in_memory, on_disk = {
        "polars": lambda: (pl.from_pandas(data).lazy(), pl.scan_parquet(path)),
        "dask": lambda: (dd.from_pandas(data, 2), dd.read_parquet(path)),
    }[engine]()
    held, referred = sd.lda("y ~ x2", in_memory), sd.lda("y ~ x2", on_disk)
    assert not reveals([held, referred])
    assert again(referred).error().rate == copy.deepcopy(held).error().rate
    with pytest.raises(sd.StatdiscError, match="pickle leaves out"):
        again(held).error()
