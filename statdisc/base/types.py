"""Names for the arrays and arguments that pass between layers."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

#: Of float64. numpy's stubs lose that type in arithmetic and in a weighted ``bincount``.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]


class AnyFrame(Protocol):
    """A pandas, polars or Arrow frame, any other that narwhals can read, or a lazy one."""

    @property
    def columns(self) -> Any: ...


class ArrowDataset(Protocol):
    """A pyarrow dataset."""

    def to_batches(self) -> Any: ...


class Row(Protocol):
    """One row as a pandas Series."""

    def to_dict(self) -> Any: ...


Data: TypeAlias = AnyFrame | ArrowDataset | Mapping[Any, Any] | Sequence[Mapping[Any, Any]] | Row
Priors: TypeAlias = str | Mapping[Any, float] | Sequence[float] | pd.Series | Floats | None
Costs: TypeAlias = pd.DataFrame | Mapping[tuple[Any, Any], float] | None
Weights: TypeAlias = str | ArrayLike | None
Groups: TypeAlias = str | ArrayLike | None
Subset: TypeAlias = ArrayLike | None
Missing: TypeAlias = Literal["auto", "drop", "raise", "impute"]
Gaps: TypeAlias = Literal["auto", "marginal"]
Labels: TypeAlias = tuple[Hashable, ...]

#: How a method wants its factors:
#: ``"contrasts"``: one column fewer than levels, as beside an intercept;
#: ``"regression"``: the same, but ``- 1`` in the formula is obeyed;
#: ``"indicators"``: a column per level (one for two levels), so that no level is special;
#: ``"codes"``: one column of level numbers.
Coding: TypeAlias = Literal["contrasts", "regression", "indicators", "codes"]


class GridAxis(NamedTuple):
    """One axis of a plot's grid: its values `steps`, and the data's values `points`.

    For a factor, both are level numbers.
    """

    name: str
    steps: Floats
    points: Floats
    levels: Labels | None
