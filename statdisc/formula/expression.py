"""One variable of a formula, as it was written."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statdisc.core.errors import StatdiscError, nearest, quote
from statdisc.formula.frame import Frame
from statdisc.formula.functions import FUNCTIONS
from statdisc.formula.syntax import as_tree, is_row_by_row, sees_missing
from statdisc.formula.tokens import backticked
from statdisc.formula.tree import Node


@dataclass(frozen=True)
class Expression:
    """A column, or Python that reads columns. Two are equal if they differ only in spelling."""

    #: Python, with ``_column0, _column1, ...`` for the inputs. A column's name is thus never run.
    code: str
    inputs: tuple[str, ...]
    name: str = field(compare=False)  # as printed
    source: str = field(compare=False)  # as a formula must write it
    tree: Node | None = field(default=None, compare=False)  # None for a plain column
    row_by_row: bool = field(default=True, compare=False)
    sees_missing: bool = field(default=False, compare=False)
    #: The functions and values that it took from the scope.
    constants: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def column(cls, name: str) -> Expression:
        """The variable that is just this column."""
        return cls("", (name,), name, backticked(name))

    @classmethod
    def parse(
        cls, code: str, inputs: tuple[str, ...], source: str, constants: Mapping[str, Any]
    ) -> Expression:
        """The variable that `code` computes. Raises what `compile` raises."""
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            compile(code, "<formula>", "eval")  # dubious Python warns here, and fails when run
            syntax = ast.parse(code, mode="eval").body
            facts = is_row_by_row(syntax, constants), sees_missing(syntax)
            return cls(code, inputs, source, source, as_tree(syntax, constants), *facts, constants)

    @contextmanager
    def running(self, frame: Frame) -> Iterator[None]:
        """Turn whatever goes wrong with the term on `frame` into an error that names the cause."""
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)  # lost rows are reported later
                warnings.simplefilter("ignore", SyntaxWarning)
                yield
        except NameError as error:
            if f"{error.name} (" not in self.code:
                raise frame.no_column(str(error.name)) from None
            hint = nearest(error.name, FUNCTIONS)
            raise StatdiscError(f"There is no function {error.name!r}.{hint}") from None
        except Exception as error:
            raise StatdiscError(f"The term {quote(self.name)} failed: {error}") from error
