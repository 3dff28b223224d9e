"""Hashes of rows and labels, which depend on the values alone and not on a batch or a type."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Ints
from statdisc.frames.columns import as_numbers, distinct, kind_of
from statdisc.frames.frame import Frame
from statdisc.frames.text import tidy
from statdisc.streams.rounding import Rounding

_MISSING = np.float64(np.nan).view(np.uint64)


def hash_batch(
    frame: Frame, roundings: Mapping[str, Rounding]
) -> tuple[np.ndarray, dict[str, int]]:
    """A hash of each row, and a checksum of each column."""
    from statdisc.streams.hash_kernel import mix_column

    hashes, checksums = np.zeros(len(frame), dtype=np.uint64), {}
    for name in sorted(set(frame.names)):
        values = frame[name]
        if kind_of(values) in ("number", "boolean"):
            numbers = np.ascontiguousarray(as_numbers(name, values))
            bits = (roundings[name](numbers) if name in roundings else numbers).view(np.uint64)
        else:
            bits = _label_bits(name, values)
        bits.flags.writeable = False  # as Arrow's arrays are, so that numba compiles only once
        checksums[name] = mix_column(hashes, bits)
    return hashes, checksums


def scrambled(bits: np.ndarray, seed: int) -> np.ndarray:
    """A seeded hash of 64-bit numbers."""
    return pd.util.hash_array(bits.view(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64))


def label_keys(name: str, values: pd.Series, *, complete: bool = True) -> Ints:
    """A key for the label of each row. Unless they must be `complete`, a blank one has 0."""
    if values.dtype.kind in "iu" and not values.hasnans:
        return scrambled(values.to_numpy(np.int64), 1).view(np.intp)
    codes, labels = distinct(name, values)
    whole = np.array([_is_whole(label) for label in labels], dtype=bool)
    texts = np.array([tidy(str(label)) for label in labels], dtype=object)
    keys = np.append(pd.util.hash_array(texts, categorize=False) * (texts != ""), np.uint64(0))
    numbers = np.array([label for label, ok in zip(labels, whole, strict=True) if ok], np.int64)
    keys[np.flatnonzero(whole)] = scrambled(numbers, 1)
    if complete and (blank := int(np.count_nonzero(keys[codes] == 0))):
        raise StatdiscError(
            f"{name} has missing values in at least {count(blank, 'row')} to be used. "
            "Give each a label, or leave those rows out."
        )
    return keys[codes].view(np.intp)


def _is_whole(label: object) -> bool:
    return isinstance(label, int | float) and abs(label) < 2**63 and label == int(label)


def _label_bits(name: str, values: pd.Series) -> np.ndarray:
    codes, labels = distinct(name, values)
    hashes = pd.util.hash_array(np.array(list(map(str, labels)), dtype=object), categorize=False)
    return np.append(hashes >> np.uint64(2), _MISSING).take(codes)
