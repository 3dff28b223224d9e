"""Queries that add on several threads, so that their last bits vary between passes."""

from itertools import product

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import statdisc as sd
from statdisc.formula.expression import Expression
from statdisc.frames.frame import Frame
from statdisc.streams.column import LearningBatch, ValuesInSource
from statdisc.streams.rounding import find_roundings
from tests.support.sources import gap, passes

FORMULA = "y ~ mean + balance"


def payments(customers, each):
    """In random order. The amounts of every third customer cancel, but for rounding error."""
    r = np.random.default_rng(0)
    who, paid = np.arange(customers * each) // each, r.gamma(2, 50, (customers, each)).round(2)
    amounts = paid + 20 * (np.arange(customers) % 2)[:, None]
    amounts[::3, 0] -= amounts[::3].sum(axis=1)
    frame = pd.DataFrame({"who": who, "y": who % 2, "paid": paid.ravel() + 9 * (who % 2)})
    return frame.assign(amount=amounts.ravel()).sample(frac=1, random_state=0, ignore_index=True)


def totals(frame):
    """The same query in pandas and in Dask."""
    named = {"paid": "mean", "amount": "sum"}
    found = frame.groupby(["who", "y"]).agg(named).reset_index()
    return found.rename(columns={"paid": "mean", "amount": "balance"})


def stored(frame, order="", threads=2):
    """A connection with the payments, and the relation of their totals."""
    connection = duckdb.connect(config={"threads": threads})
    connection.from_df(frame).create("payments")
    connection.sql(
        f"create view totals as select who, y, avg(paid {order}) as mean, "
        f"sum(amount {order}) as balance from payments group by all"
    )
    return connection, connection.sql("select * from totals")


def shuffled(frame):
    """Totals that are sure to vary, on any number of cores."""
    return stored(frame, "order by random()")


@pytest.mark.parametrize("engine", ["duckdb", "polars", "dask"])
def test_sums_over_groups_fit_and_give_one_estimate(engine):
    frame = payments(10_000, 40)
    _, relation = stored(frame)
    named = {"mean": pl.col("paid").mean(), "balance": pl.col("amount").sum()}
    source = {
        "duckdb": lambda: relation,
        "polars": lambda: pl.from_pandas(frame).lazy().group_by("who", "y").agg(**named),
        "dask": lambda: totals(dd.from_pandas(frame, npartitions=4).shuffle("y")),
    }[engine]()
    first, second = (sd.lda(FORMULA, source) for _ in range(2))
    assert gap(first, sd.lda(FORMULA, totals(frame)), totals(frame)) < 1e-9
    assert first.error().log_loss == pytest.approx(second.error().log_loss, rel=1e-10)


SMALL = payments(601, 8)  # so that one customer has the median


def test_the_totals_do_vary():
    _, relation = shuffled(SMALL)
    first, second = (relation.order("who").df() for _ in range(2))
    assert ((first != second).mean()[["mean", "balance"]] > 0.2).all()


@pytest.mark.parametrize(
    "terms",
    [
        "mean + balance",
        "scale(mean) + I(balance - quantile(balance, 0.1)) + I((mean - median(mean))^2)",
        "ns(mean, df=3) + bs(balance + mean, df=4)",
        "cut(mean, quantile(mean, 0:10 / 10), include.lowest=TRUE) + I(balance >= median(balance))",
    ],
)
def test_terms_and_newtons_steps_allow_for_the_last_bits(terms):
    _, relation = shuffled(SMALL)
    for method in (sd.lda, sd.multilogit):
        found, expected = (method(f"y ~ {terms}", data) for data in (relation, totals(SMALL)))
        losses = (fit.error("apparent").log_loss for fit in (found, expected))
        assert next(losses) == pytest.approx(next(losses), rel=1e-9)


@pytest.mark.parametrize("sides", list(product([-1, 1], repeat=4)), ids=str)
def test_a_median_may_lie_on_either_side_of_a_round_number_in_each_pass(sides):
    medians = iter(2 + 4e-16 * np.array(sides))

    def ask(job):
        frame = Frame(pd.DataFrame({"x": [1, 1.9, next(medians), 2.1, 3]}))
        return job(LearningBatch(frame, frame, np.ones(5)))

    found = ValuesInSource(Expression.column("x"), ask).quantiles([0, 0.5, 1])
    assert_allclose(found, [1, 2, 3], rtol=1e-14)


def test_every_pass_has_the_same_folds():
    """Were a row learned in one fold and judged in another, no two calls would agree."""
    _, relation = shuffled(SMALL)
    first, second = (sd.lda(FORMULA, relation, shrinkage=0.1) for _ in range(2))
    assert first.error().log_loss == pytest.approx(second.error().log_loss, rel=1e-10)
    assert_allclose(first.diagnostics().table, second.diagnostics().table, rtol=1e-6)
    assert_allclose(first.typicality(totals(SMALL)), second.typicality(totals(SMALL)), rtol=1e-6)
    assert first.error().log_loss > first.error("apparent").log_loss


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("set paid = paid + 1e-4 where rowid = 7", "'mean' now has other values"),
        ("set amount = amount + 0.01 where rowid = 7", "'balance' now has other values"),
        ("set amount = -amount where who = 7", "'balance' now has other values"),
        ("set y = 1 - y where who < 2", "belong to other rows"),
    ],
)
def test_a_real_change_among_many_rows_is_still_an_error(change, message):
    connection, relation = shuffled(payments(30_000, 3))
    fit = sd.lda(FORMULA, relation)
    connection.sql(f"update payments {change}")
    with pytest.raises(sd.StatdiscError, match=message):
        fit.error()


def test_stored_numbers_must_stay_the_same_to_the_last_bit():
    connection, _ = stored(SMALL)
    fit = sd.lda("y ~ paid", connection.table("payments"))
    assert passes(fit) == 1
    connection.sql("update payments set paid = nextafter(paid, 0) where rowid = 7")
    with pytest.raises(sd.StatdiscError, match="'paid' now has other values"):
        fit.error()


@pytest.mark.parametrize(("formula", "groups"), [("y ~ C(level)", None), ("y ~ mean", "level")])
def test_labels_must_stay_the_same_to_the_last_bit(formula, groups):
    connection, _ = shuffled(SMALL)
    connection.sql("create table levels as select i as k, i / 7 + 1 as level from range(5) as t(i)")
    relation = connection.sql("select * from totals join levels on who % 5 = k")
    fit = sd.lda(formula, relation, groups=groups)
    connection.sql("update levels set level = nextafter(level, 0) where k = 3")
    with pytest.raises(sd.StatdiscError, match="'level' now has other values"):
        fit.error()


COLUMNS = {
    "normal": lambda r, n: r.normal(size=n),
    "round numbers": lambda r, n: r.integers(-8, 9, n) / 4,
    "skewed": lambda r, n: r.lognormal(0, 3, n),
    "far from 0": lambda r, n: 1.7e9 + 3e7 * r.random(n),
    "constant": lambda r, n: np.ones(n),
    "tiny": lambda r, n: 1e-30 * r.random(n),
}


@pytest.mark.parametrize("column", COLUMNS)
def test_no_value_lies_near_a_line_of_the_grid(column):
    x = COLUMNS[column](np.random.default_rng(0), 1_000_000)
    (rounded,) = find_roundings(lambda job: job(Frame(pd.DataFrame({"x": x})))).values()
    size = np.abs(x) + np.abs(x).mean()
    assert np.array_equal(rounded(x - 3e-14 * size), rounded(x + 3e-14 * size))
    assert (rounded(x) != rounded(x + 1e-5 * size)).all()
