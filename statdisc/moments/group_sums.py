"""Sums by group, for groups that are known by a hash and may span many batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_cells
from statdisc.base.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Sums for each pair of a group and a code that occurs. `sums` has a column for each pair."""

    groups: Ints
    codes: Ints
    sums: Floats

    @classmethod
    def of(cls, groups: Ints | None, codes: Ints | None, *values: Floats) -> GroupSums:
        """The `values` of some rows, summed. Without groups, or codes, all rows share one."""
        rows = len(groups if codes is None else codes)  # type: ignore[arg-type]
        groups, codes = (np.zeros(rows, np.intp) if x is None else x for x in (groups, codes))
        cell, found = pd.factorize(pd.factorize(groups)[0] * (codes.max(initial=0) + 1) + codes)
        cure = "Use fewer and larger groups, or a sample of whole groups."
        check_cells("The sums by group", len(found) * (2 + len(values)), limits.SUMS, cure)
        member = np.empty(len(found), dtype=np.intp)
        member[cell] = np.arange(rows)
        sums = [np.bincount(cell, each, len(found)) for each in values]
        return cls(groups[member], codes[member], np.reshape(sums, (len(values), len(found))))

    def __add__(self, other: GroupSums) -> GroupSums:
        groups, codes = np.r_[self.groups, other.groups], np.r_[self.codes, other.codes]
        return GroupSums.of(groups, codes, *np.hstack([self.sums, other.sums]))

    def __len__(self) -> int:
        return len(self.groups)
