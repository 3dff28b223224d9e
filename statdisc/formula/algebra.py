"""The term algebra of R and patsy: ``+ - * / : ^`` over variables.

patsy's own parser recurses once per term, so it overflows at 500, and it cannot say how large
an expansion will be before it has made it. The tests check that both give the same terms.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, listing, warn
from statdisc.formula.expression import Expression
from statdisc.formula.tokens import OPENING, Token, backticked, outermost, syntax_error, tokenize

#: The variables that a term multiplies.
Product = tuple[Expression, ...]
#: Terms in order, each under its set of variables, so that ``a:b`` is ``b:a``.
Terms = dict[frozenset[Expression], Product]

_OPERATORS = {"+", "-", "*", "/", ":", "^", "**", "%in%", "~", ")", ""}


class Formula(NamedTuple):
    """A parsed formula. As in R, the terms stand by degree, then as written."""

    response: Expression
    terms: Sequence[Product]
    intercept: bool
    from_dot: frozenset[str]  # the columns that a dot stood for
    named: frozenset[str] = frozenset()  # the columns that are written as variables
    absent: tuple[str, ...] = ()  # the terms that a formula without a dot removes, yet never had
    empty: tuple[str, ...] = ()  # the columns that the dot left out for having no values
    identifiers: tuple[str, ...] = ()  # those that it left out as identifiers
    #: The terms that only steps read, under the text that each step was given.
    covariates: tuple[tuple[str, Sequence[Product]], ...] = ()

    def cautions(self, constant: Sequence[str] = ()) -> list[str]:
        """A note for each kind of column or term that was left out, `constant` ones included."""
        left_out = {"empty": self.empty, "constant": constant}
        found = [
            f"Left out as {why}: {listing(names)}." for why, names in left_out.items() if names
        ]
        if names := self.identifiers:
            what = "identifiers or row numbers" if names[1:] else "an identifier or a row number"
            found.append(
                f"The dot leaves out {listing(names)} as {what}. To use such a column, name it, as "
                f"in '. + {backticked(names[0])}'. If rows that share a value belong together, "
                "pass groups=."
            )
        if self.absent:
            found.append(
                f"The formula removes {listing(self.absent)}, which it does not have. A minus "
                "sign only removes a term: for a range of columns, join their names with +, and "
                "for a difference, write I(a - b)."
            )
        return found

    def text(self) -> str:
        """The formula with every term written out."""
        terms = [":".join(variable.source for variable in term) for term in self.terms]
        right = " + ".join(terms) or "1"
        return f"{self.response.source} ~ {right}{'' if self.intercept else ' - 1'}"

    def variables(self) -> list[Expression]:
        """The variables of the terms and then of any covariates, each once."""
        terms = chain(self.terms, *(own for _, own in self.covariates))
        return list(dict.fromkeys(variable for term in terms for variable in term))

    def numbered(self) -> list[list[int]]:
        """For each term, the places of its variables among the `variables`."""
        number: dict[Expression, int] = {}
        return [[number.setdefault(each, len(number)) for each in term] for term in self.terms]

    def is_from_dot(self, variable: Expression) -> bool:
        """Whether the variable is a column that a dot stood for."""
        return variable.tree is None and variable.inputs[0] in self.from_dot

    def constants(self) -> dict[str, Any]:
        """The functions and values that it took from the scope."""
        every = (self.response, *self.variables())
        return {name: value for v in every for name, value in v.constants.items()}

    def without(self, columns: Iterable[str]) -> "Formula":
        """The formula as it would be if its dot had left these columns out."""
        gone = {Expression.column(name) for name in columns if name in self.from_dot}
        return self._replace(terms=tuple(filter(gone.isdisjoint, self.terms))) if gone else self

    def not_reading(self, columns: set[str]) -> "Formula":
        """The formula without any term that reads one of these columns."""
        kept = [t for t in self.terms if all(columns.isdisjoint(v.inputs) for v in t)]
        return self._replace(terms=tuple(kept))


def sides(formula: str) -> tuple[list[Token], list[Token]]:
    """The tokens before the tilde, and those after it."""
    tokens = tokenize(formula)
    depth = 0
    for place, token in enumerate(tokens):
        depth += (token.text in OPENING) - (token.text in OPENING.values())
        if token.text == "~" and not depth:
            return tokens[:place], tokens[place + 1 :]
    raise syntax_error(formula, tokens[-1], "A formula needs a tilde, as in 'y ~ x1 + x2'.")


def parse(
    formula: str,
    variable: Callable[[Sequence[Token]], Expression],
    others: Callable[[Expression], list[Expression]],
) -> Formula:
    """Parse a formula. `variable` reads one expression, and `others` gives a dot's variables."""
    left, right = sides(formula)
    if not left:
        raise syntax_error(formula, right[0], "The response is missing before the tilde.")
    if sign := next((token for token in outermost(left) if token.text == "+"), None):
        raise syntax_error(formula, sign, "The response must be one variable, or in I().")
    response = variable(left)
    parser = _Parser(formula, right, variable, lambda: others(response))
    terms = parser.sum()
    if parser.next.kind != "end":
        raise syntax_error(formula, parser.next, "This does not belong here.")
    if any(response in term for term in terms):
        raise StatdiscError(f"The response {response.name!r} is also among the predictors.")
    by_degree = tuple(sorted(terms.values(), key=len))
    absent = tuple(parser.absent) if parser.absent and not _dots(right) else ()
    named = frozenset(parser.named)
    return Formula(response, by_degree, parser.intercept, parser.from_dot, named, absent)


def has_dot(formula: str) -> bool:
    """Whether a dot stands among the terms."""
    return bool(_dots(sides(formula)[1]))


def only_adds_dot(formula: str) -> bool:
    """Whether there is one dot, and it is merely added to any other terms."""
    tokens = sides(formula)[1]
    if len(dots := _dots(tokens)) != 1 or dots[0] not in outermost(tokens):
        return False
    place = tokens.index(dots[0])
    return (not place or tokens[place - 1].text == "+") and tokens[place + 1].text in ("+", "-", "")


def _dots(tokens: list[Token]) -> list[Token]:
    pairs = zip([Token("", "~", 0), *tokens], tokens, strict=False)
    opening = (_OPERATORS | {"("}) - {")"}
    return [token for before, token in pairs if token.text == "." and before.text in opening]


def fill_dots(new: str, old: Formula) -> str:
    """R's ``update``: a dot on either side of `new` stands for that side of `old`."""
    left, right = sides(new)
    response = new[left[0].start : left[-1].end] if left else "."
    old_right = old.text()[len(old.response.source) + 3 :]
    pieces, done = [], right[0].start
    for dot in _dots(right):
        pieces += [new[done : dot.start], f"({old_right})"]
        done = dot.end
    return f"{old.response.source if response == '.' else response} ~ {''.join(pieces)}{new[done:]}"


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(
        self,
        formula: str,
        tokens: list[Token],
        variable: Callable[[Sequence[Token]], Expression],
        others: Callable[[], list[Expression]],
    ) -> None:
        self.formula, self.tokens, self.variable, self.others = formula, tokens, variable, others
        self.place = 0
        self.intercept = True
        self.from_dot: frozenset[str] = frozenset()
        self.named: set[str] = set()
        self.absent: list[str] = []

    @property
    def next(self) -> Token:
        return self.tokens[self.place]

    def accept(self, *operators: str) -> str | None:
        text = self.next.text
        if text not in operators:
            return None
        self.place += 1
        return text

    def sum(self) -> Terms:
        terms: Terms = {}
        sign: str | None = self.accept("+", "-") or "+"
        while sign:
            if self.accept("-"):  # a + -1
                sign = "-" if sign == "+" else "+"
            after = self.tokens[min(self.place + 1, len(self.tokens) - 1)].text
            if after in ("|", "||") and self.next.kind == "number":
                message = "There are no random effects. To keep rows together, pass groups=."
                raise syntax_error(self.formula, self.next, message)
            if after in ("+", "-", ")", "") and (number := self.accept("0", "1")):
                self.intercept = (number == "1") == (sign == "+")
            elif sign == "+":
                for key, term in self.product().items():
                    terms.setdefault(key, term)
                _check_size(len(terms))
            else:
                for key, term in self.product().items():
                    if terms.pop(key, None) is None:
                        self.absent.append(":".join(variable.name for variable in term))
            sign = self.accept("+", "-")
        return terms

    def product(self) -> Terms:
        terms = self.interaction()
        while operator := self.accept("*", "/"):
            right = self.interaction()
            if operator == "*":
                terms = _union([*terms.values(), *right.values(), *_cross(terms, right).values()])
            else:
                nested = _cross(_joined(terms), right) if terms else right
                terms = _union([*terms.values(), *nested.values()])
        return terms

    def interaction(self) -> Terms:
        terms = self.power()
        while operator := self.accept(":", "%in%"):
            if (
                operator == "%in%"
                and self.next.text == "c"
                and self.tokens[self.place + 1].text == "("
            ):
                message = "Between terms %in% nests. To test for values, write I(x %in% c(...))."
                raise syntax_error(self.formula, self.next, message)
            right = self.power()
            terms = _cross(terms, right if operator == ":" else _joined(right))
        return terms

    def power(self) -> Terms:
        terms = base = self.atom()
        if not self.accept("^", "**"):
            return terms
        exponent = self.next
        if not (exponent.text.isascii() and exponent.text.isdigit() and exponent.text.strip("0")):
            message = "A power of terms needs a positive whole number. For arithmetic use I()."
            raise syntax_error(self.formula, exponent, message)
        self.place += 1
        if len(base) == 1:
            written = ":".join(variable.source for variable in next(iter(base.values())))
            warn(
                f"In a formula, {written}^{exponent.text} is {written} crossed with itself, which "
                f"is just {written}. For the power, write I({written}**{exponent.text})."
            )
        for _ in range(int(min(float(exponent.text), len(base))) - 1):
            terms = _union([*terms.values(), *_cross(terms, base).values()])
        return terms

    def atom(self) -> Terms:
        if self.accept("("):
            terms = self.sum()
            if not self.accept(")"):
                raise syntax_error(self.formula, self.next, "This does not belong here.")
            return terms
        if self.accept("."):
            others = self.others()
            self.from_dot = frozenset(variable.inputs[0] for variable in others)
            return _union((variable,) for variable in others)
        start, self.place = self.place, _expression_end(self.tokens, self.place)
        tokens = self.tokens[start : self.place]
        if not tokens:
            raise syntax_error(self.formula, self.next, "A term is missing here.")
        if len(tokens) == 1 and tokens[0].kind == "number":
            message = (
                "A number is no term. Put arithmetic in I(), and a column's name in backticks."
            )
            raise syntax_error(self.formula, tokens[0], message)
        if (variable := self.variable(tokens)).tree is None:
            self.named.add(variable.inputs[0])
        return _union([(variable,)])


def _expression_end(tokens: list[Token], place: int) -> int:
    """The place of the next formula operator outside brackets."""
    depth = 0
    while depth or tokens[place].text not in _OPERATORS:
        depth += (tokens[place].text in OPENING) - (tokens[place].text in OPENING.values())
        place += 1
    return place


def _union(products: Iterable[Product]) -> Terms:
    terms: Terms = {}
    for product in products:
        terms.setdefault(frozenset(product), tuple(dict.fromkeys(product)))
        _check_size(len(terms))
    return terms


def _cross(left: Terms, right: Terms) -> Terms:
    return _union(a + b for a in left.values() for b in right.values())


def _joined(terms: Terms) -> Terms:
    """The interaction of all the terms' variables."""
    return _union(
        [tuple(variable for term in terms.values() for variable in term)] if terms else []
    )


def _check_size(terms: int) -> None:
    if terms > limits.COLUMNS:
        raise StatdiscError(
            f"The formula expands to more than {limits.COLUMNS:,} terms, which is the limit. "
            "Ask for fewer interactions."
        )
