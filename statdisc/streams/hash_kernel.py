"""The compiled loop that hashes the rows of a batch."""

import numpy as np

from statdisc.base.compiled import kernel

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_UNSIGNED, _INFINITY = np.uint64(2**63 - 1), np.float64(np.inf).view(np.int64)
_MISSING = np.float64(np.nan).view(np.uint64)


@kernel()
def mix_column(hashes: np.ndarray, bits: np.ndarray) -> tuple[int, int]:
    """Mix a column of floats, given as `bits`, into its rows' hashes. All NaNs count as equal.

    It returns the column's checksum, and the bits of its largest absolute value.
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
