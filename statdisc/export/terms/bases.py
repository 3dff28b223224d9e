"""Scaling, polynomials and splines as lines, with their learned constants."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from statdisc.base.types import Floats
from statdisc.export.terms.arithmetic import Arithmetic
from statdisc.export.terms.numbers import Unwritable
from statdisc.formula import transforms
from statdisc.learn.calculation import Apply, Calculation, Expr, Line


def scaled(by: Arithmetic, affine: transforms.Affine, columns: Sequence[Expr]) -> list[Expr]:
    """Each column less its shift, over its divisor."""
    constants = (np.broadcast_to(v, len(columns)).tolist() for v in (affine.shift, affine.divisor))
    each = zip(columns, *constants, strict=True)
    return [by.divide(by.subtract(x, float(shift)), float(d or 1)) for x, shift, d in each]


def transformed(work: Calculation, transform: Any, column: Expr) -> list[Expr]:
    """The columns that a learned polynomial or spline makes of this one."""
    x = work.named(column)
    if isinstance(transform, transforms.Powers):
        return [x, *(Apply("**", (x, float(k))) for k in range(2, transform.degree + 1))]
    if isinstance(transform, transforms.Orthogonal):
        return _orthogonal(work, transform, x)
    if isinstance(transform, transforms.Spline):
        columns, knots = _spline(work, transform, x), transform.knots
        slopes = transform.evaluate(knots, 1)[:, 0]
        is_x = np.allclose(
            [transform.apply(knots)[:, 0], slopes],
            [knots, 0 * knots + 1],
            1e-11,
            1e-13 * np.ptp(knots),
        )
        return [x, *columns[1:]] if is_x and transform.linear_tails else columns  # as in rcs()
    if isinstance(transform, transforms.CubicSpline):
        return _cubic_spline(work, transform, x)
    raise Unwritable("a transform of your own")


def tensor_product(
    work: Calculation, product: transforms.TensorProduct, bases: Sequence[Sequence[Expr]]
) -> list[Expr]:
    """patsy's ``te``, whose columns are linear in the products of the bases' columns."""
    bases = [[work.named(column) for column in basis] for basis in bases]
    places = np.array(list(itertools.product(*(range(len(basis)) for basis in bases))))
    units = [np.eye(len(basis))[place] for basis, place in zip(bases, places.T, strict=True)]
    products = [work.named(Apply("*", factors)) for factors in itertools.product(*bases)]
    return [work.sum(zip(column, products, strict=True)) for column in np.array(product(*units)).T]


def polynomial_products(work: Calculation, bases: Sequence[Sequence[Expr]]) -> list[Expr]:
    """`transforms.products`, whose column names give the degrees."""
    bases = [[work.named(column) for column in basis] for basis in bases]
    names = transforms.products(*(np.ones((1, len(basis))) for basis in bases)).columns
    degrees = (zip(bases, map(int, name.split(".")), strict=True) for name in names)
    return [Apply("*", tuple(basis[k - 1] for basis, k in each if k)) for each in degrees]


def _orthogonal(work: Calculation, basis: transforms.Orthogonal, x: Line) -> list[Expr]:
    centred = work.let(f"{x.name} centred", work.sum([(1, x), (-basis.mean, 1.0)]))
    p: list[Expr] = [0.0, 1 / float(basis.b[0])]
    for k, a in enumerate(basis.a):
        raised = Apply("*", (work.sum([(1, centred), (-a, 1.0)]), p[-1]))
        value = work.sum([(1, raised), (-basis.b[k] if k else 0, p[-2])])
        p.append(work.let(f"poly {x.name} {k + 1}", Apply("/", (value, float(basis.b[k + 1])))))
    return p[2:]


def _spline(work: Calculation, spline: transforms.Spline, x: Line) -> list[Expr]:
    knots = np.unique(spline.knots)
    taylor = [spline.evaluate(knots, k) / math.factorial(k) for k in range(spline.degree + 1)]
    if spline.linear_tails:
        return _with_linear_tails(work, x, knots, np.array(taylor))
    return _piecewise(work, x, knots[1:-1], knots[:-1], np.array(taylor)[:, :-1])


def _cubic_spline(work: Calculation, spline: transforms.CubicSpline, x: Line) -> list[Expr]:
    from scipy.interpolate import CubicSpline

    knots, values = spline.knots, np.array(spline(spline.knots))
    if spline.cyclic:
        values[-1] = values[0]
    curve = CubicSpline(knots, values, bc_type="periodic" if spline.cyclic else "natural")
    taylor = np.array([curve(knots, k) / math.factorial(k) for k in range(4)])
    if not spline.cyclic:
        return _with_linear_tails(work, x, knots, taylor)
    period = float(knots[-1] - knots[0])
    turns = Apply("floor", (Apply("/", (work.sum([(1, x), (-knots[0], 1.0)]), period)),))
    x = work.let(f"{x.name} in its cycle", work.sum([(1, x), (-period, turns)]))
    return _piecewise(work, x, knots[1:-1], knots[:-1], taylor[:, :-1])


def _with_linear_tails(work: Calculation, x: Line, knots: Floats, taylor: Floats) -> list[Expr]:
    taylor = np.concatenate([taylor[:, :1], taylor], axis=1)
    taylor[2:, [0, -1]] = 0
    breaks = np.array([float(f"{knot:.15g}") for knot in knots])  # the pieces meet smoothly
    return _piecewise(work, x, breaks, np.r_[knots[0], knots], taylor)


def _piecewise(
    work: Calculation, x: Line, breaks: Floats, origins: Floats, taylor: Floats
) -> list[Expr]:
    """Polynomials in the distance from a piece's origin. `taylor` is power by piece by column."""
    work.spend(taylor.size)
    tests = [work.compare(x, "<", bound) for bound in breaks.tolist()]

    def by_piece(values: Sequence[Expr]) -> Expr:
        return work.case(zip(tests, values, strict=False), values[-1])

    knot = work.let(f"{x.name} knot", by_piece(origins.tolist()))
    u = work.let(f"{x.name} past knot", work.sum([(1, x), (-1, knot)]))
    powers: list[Expr] = [1.0, u, *(Apply("**", (u, float(k))) for k in range(2, len(taylor)))]
    # What is mere rounding, within a piece's own width, is 0.
    widths = np.diff(origins, append=origins[-1])
    widths = np.where(widths > 0, widths, np.ptp(origins) or 1)
    sizes = np.abs(taylor) * widths[:, None] ** np.arange(len(taylor))[:, None, None]
    taylor = np.where(sizes > 1e-14 * np.abs(taylor[0]).max(axis=0), taylor, 0)
    return [
        by_piece([work.sum(zip(piece, powers, strict=False)) for piece in column])
        for column in taylor.T
    ]
