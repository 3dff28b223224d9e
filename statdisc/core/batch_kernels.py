"""The compiled loops that touch every value of a batch."""

import numpy as np

from statdisc.core.compiled import kernel
from statdisc.core.types import Floats, Ints

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


@kernel()
def mix_column(hashes: np.ndarray, bits: np.ndarray) -> tuple[int, int]:
    """Stir a column into its rows' hashes. Gives its checksum, and its greatest unsigned bits."""
    checksum, greatest = np.uint64(0), np.uint64(0)
    for i in range(len(bits)):
        mixed = (hashes[i] ^ bits[i]) * _ODD
        hashes[i] = mixed ^ (mixed >> _HALF)
        checksum += bits[i] ^ (bits[i] >> _HALF)
        greatest = max(greatest, bits[i] << np.uint64(1))
    return checksum, greatest >> np.uint64(1)  # type: ignore[return-value]


@kernel()
def gather_deviations(by_column: Floats, rows: Ints, anchor: Floats, out: Floats) -> None:
    """Fill `out` with ones, the rows' deviations and, if it has room, their squares."""
    out[0] = 1
    for j in range(len(anchor)):
        column, into, centre = by_column[j], out[1 + j], anchor[j]
        for i in range(len(rows)):
            into[i] = column[np.uint64(rows[i])] - centre
        if len(out) > 1 + len(anchor):
            np.multiply(into, into, out[1 + len(anchor) + j])
