"""The figures of a learning sample that every summary has, and that a saved fit keeps."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.types import Floats
from statdisc.formula.building import Design
from statdisc.learn.sample import Sample
from statdisc.pipeline.pipeline import Pipeline


class Gap(NamedTuple):
    """A variable, and the number of rows that lack it."""

    variable: str
    rows: int


class Overview(NamedTuple):
    """What every summary says of the learning sample.

    `counts` has the cases of each class, and `weighted_rows` and `n_groups` are None without
    weights and groups. `n_terms` counts the terms before any selection. `cautions` are those of
    the design and of any search. The `source` is "rows", "moments", or "parameters" for moments
    without counts, which are taken as exact. `gaps` are those that lost rows or, in `n_filled`
    rows, were filled.
    """

    formula: str
    counts: Annotated[Floats, "classes"]
    weighted_rows: int | None
    n_groups: int | None
    n_dropped: int
    n_terms: int
    cautions: list[str]
    source: str = "rows"
    gaps: list[Gap] = []  # noqa: RUF012
    n_filled: int = 0


def overview_of(formula: str, design: Design, pipeline: Pipeline[Any], sample: Any) -> Overview:
    """That of a pipeline, whose inputs are the columns of this `sample` from the design."""
    gaps, n_filled = design.gaps, design.n_filled
    if not n_filled and any(each.fills_gaps for each in pipeline.transforms):
        gaps, n_filled = _left_to_steps(sample)
    return Overview(
        formula=formula,
        counts=sample.counts,
        weighted_rows=sample.n_rows if design.weighted else None,
        n_groups=design.sample.n_groups,
        n_dropped=design.n_dropped,
        n_terms=len(design.sample.terms if design.left_out else design.formula.terms),
        cautions=[*design.cautions, *pipeline.warnings],
        gaps=[Gap(*each) for each in gaps.items()],
        n_filled=n_filled,
    )


def _left_to_steps(sample: Sample) -> tuple[Mapping[str, int], int]:
    """The number of rows that lack each term, and that lack any."""
    lacks = pd.DataFrame(np.isnan(sample.X).T, [column.term.name for column in sample.columns])
    by_term = lacks.groupby(level=0, sort=False).any().sum(axis=1)
    return by_term[by_term > 0].to_dict(), int(lacks.any().sum())
