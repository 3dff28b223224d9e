"""The compiled loops that touch every value of a batch."""

import numpy as np

from statdisc.base.compiled import kernel
from statdisc.base.types import Floats, Ints

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_UNSIGNED, _INFINITY = np.uint64(2**63 - 1), np.float64(np.inf).view(np.int64)
_MISSING = np.float64(np.nan).view(np.uint64)


@kernel()
def mix_column(hashes: np.ndarray, bits: np.ndarray) -> tuple[int, int]:
    """Stir the bits of floats into their rows' hashes, with every NaN alike.

    It gives their checksum, and the bits of the greatest in size.
    """
    checksum, greatest = np.uint64(0), np.int64(0)
    for i in range(len(bits)):
        size = np.int64(bits[i] & _UNSIGNED)
        value = _MISSING if size > _INFINITY else bits[i]
        value ^= value >> _HALF
        mixed = (hashes[i] ^ value) * _ODD
        hashes[i] = mixed ^ (mixed >> _HALF)
        checksum += value
        greatest = max(greatest, size)
    return checksum, greatest  # type: ignore[return-value]


@kernel(fastmath={"reassoc", "contract"})
def add_products(V: Floats, gram: Floats) -> None:
    """Add V V' to the lower triangle, three rows by three. For so few, BLAS is half as fast."""
    for a in range(0, len(V), 3):
        for b in range(0, a + 1, 3):
            a0, a1, a2, b0, b1, b2 = V[a], V[a + 1], V[a + 2], V[b], V[b + 1], V[b + 2]
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
            for i in range(V.shape[1]):
                s00, s01, s02 = s00 + a0[i] * b0[i], s01 + a0[i] * b1[i], s02 + a0[i] * b2[i]
                s10, s11, s12 = s10 + a1[i] * b0[i], s11 + a1[i] * b1[i], s12 + a1[i] * b2[i]
                s20, s21, s22 = s20 + a2[i] * b0[i], s21 + a2[i] * b1[i], s22 + a2[i] * b2[i]
            for k, total in enumerate((s00, s01, s02, s10, s11, s12, s20, s21, s22)):
                gram[a + k // 3, b + k % 3] += total


@kernel()
def add_class_products(
    by_column: Floats,
    y: Ints,
    roots: Floats,
    anchors: Floats,
    grams: Floats,
    width: int,
    block: int,
) -> None:
    """`gather_deviations` and `add_products` for each class, in blocks of rows.

    `grams` is padded from `width` to a multiple of three. `roots` is empty without weights.
    """
    buffer = np.empty(grams.shape[1] * block)
    rows, sizes = np.empty((len(grams), block), np.intp), np.zeros(len(grams), np.intp)
    for i in range(len(y) + 1):
        if i < len(y):
            rows[y[i], sizes[y[i]]] = i
            sizes[y[i]] += 1
            if sizes[y[i]] < block:
                continue
        for r in range(len(grams)) if i == len(y) else range(y[i], y[i] + 1):
            V = buffer[: grams.shape[1] * sizes[r]].reshape(grams.shape[1], sizes[r])
            V[width:] = 0
            gather_deviations(by_column, rows[r, : sizes[r]], roots, anchors[r], V[:width])
            add_products(V, grams[r])
            sizes[r] = 0


@kernel()
def gather_deviations(
    by_column: Floats, rows: Ints, roots: Floats, anchor: Floats, out: Floats
) -> None:
    """Fill `out` with ones, the rows' deviations and, if it has room, their squares.

    Each row is multiplied by the root of its weight, unless `roots` is empty.
    """
    p = len(anchor)
    for i in range(len(rows)):
        out[0, i] = roots[rows[i]] if len(roots) else 1.0
    for j in range(p):
        column, into, centre = by_column[j], out[1 + j], anchor[j]
        for i in range(len(rows)):
            into[i] = column[np.uint64(rows[i])] - centre
        for i in range(len(rows) if len(out) > 1 + p else 0):
            out[1 + p + j, i] = into[i] * into[i] * out[0, i]
        for i in range(len(rows) if len(roots) else 0):
            into[i] *= out[0, i]
