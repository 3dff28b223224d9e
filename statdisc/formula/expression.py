"""One variable of a formula, as it was written."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import (
    AllRowsNeeded,
    StatdiscError,
    StatdiscWarning,
    nearest,
    quote,
    raise_if_interrupted,
)
from statdisc.formula.functions import FUNCTIONS, UNSUPPORTED
from statdisc.formula.syntax import as_tree
from statdisc.formula.tokens import backticked
from statdisc.formula.traits import is_row_by_row, order_of, sees_missing
from statdisc.formula.tree import Node, depth
from statdisc.frames.frame import Frame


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
    #: "listed" if the term lists its levels in order; "asked" for ``ordered(x)`` without levels.
    order: str = field(default="", compare=False)

    @classmethod
    def column(cls, name: str, printed: str | None = None) -> Expression:
        """The variable that is just this column, which the formula may have spelled otherwise."""
        printed = name if printed is None else printed
        return cls("", (name,), printed, backticked(name))

    @classmethod
    def parse(
        cls, code: str, inputs: tuple[str, ...], source: str, constants: Mapping[str, Any]
    ) -> Expression:
        """The variable that `code` computes. Raises what `ast.parse` raises."""
        with np.errstate(all="ignore"):
            tree = as_tree(ast.parse(code, mode="eval").body, constants)
        if depth(tree) > limits.TERM_DEPTH:
            raise RecursionError
        traits = is_row_by_row(tree), sees_missing(tree)
        return cls(code, inputs, source, source, tree, *traits, constants, order_of(tree))

    @contextmanager
    def running(self, frame: Frame) -> Iterator[None]:
        """Turn whatever goes wrong with the term on `frame` into an error that names the cause."""
        try:
            with np.errstate(all="ignore"):  # lost rows are reported later
                yield
        except (StatdiscWarning, AllRowsNeeded):
            raise
        except NameError as error:
            if f"{error.name} (" not in self.code:
                raise frame.no_column(str(error.name)) from None
            raise no_function(str(error.name)) from None
        except Exception as error:
            raise_if_interrupted(error)
            cause = str(error)
            if "truth value of a" in cause:
                cause = "and, or, not and if take one value. For rows, use &, |, ! and ifelse()."
            raise StatdiscError(f"The term {quote(self.name)} failed: {cause}") from error


def no_function(name: str) -> StatdiscError:
    """The error for a function that is neither ours nor in scope."""
    if name in UNSUPPORTED:
        return StatdiscError(f"R's {name}() is not supported. {UNSUPPORTED[name]}")
    hint = nearest(name, FUNCTIONS) or " Import or define it, or make the term a column."
    return StatdiscError(f"There is no function {name!r}.{hint}")
