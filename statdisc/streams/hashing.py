"""Hashes of rows and labels, which depend on the values alone and not on a batch or a type."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Floats, Ints
from statdisc.frames.columns import as_numbers, distinct, kind_of
from statdisc.frames.frame import Frame
from statdisc.frames.text import tidy
from statdisc.streams.rounding import Rounding

_MISSING = np.float64(np.nan).view(np.uint64)
_TOO_LARGE = np.float64(limits.MAGNITUDE).view(np.int64)


class Fingerprint(NamedTuple):
    """A hash of each row, a checksum of each column, and the columns that are `sound` numbers."""

    rows: np.ndarray
    columns: dict[str, int]
    sound: dict[str, Floats]


def fingerprint(frame: Frame, roundings: Mapping[str, Rounding]) -> Fingerprint:
    """One sweep over every value. A column is sound if none is missing or too large."""
    from statdisc.streams.hash_kernel import mix_column

    hashes, checksums, sound = np.zeros(len(frame), dtype=np.uint64), {}, {}
    for name in sorted(set(frame.names)):
        values = frame[name]
        if (kind := kind_of(values)) not in ("number", "boolean"):
            checksums[name], _ = mix_column(hashes, _label_bits(name, values))
            continue
        numbers = np.ascontiguousarray(as_numbers(name, values))
        steady = roundings[name](numbers) if name in roundings else numbers
        checksums[name], greatest = mix_column(hashes, _read_only(steady.view(np.uint64)))
        if kind == "number" and greatest < _TOO_LARGE:
            sound[name] = numbers
    return Fingerprint(hashes, checksums, sound)


def scrambled(bits: np.ndarray, seed: int) -> np.ndarray:
    """Numbers of 64 bits as unsigned ones that look random, and look otherwise for each seed."""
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
    return _read_only(np.append(hashes >> np.uint64(2), _MISSING).take(codes))


def _read_only(bits: np.ndarray) -> np.ndarray:
    """Arrow's arrays are read-only, and numba would compile a second time for others."""
    bits.flags.writeable = False
    return bits
