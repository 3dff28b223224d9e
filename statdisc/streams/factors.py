"""How a term uses the columns of a source as factors, whose order some engines do not keep."""

from statdisc.base.errors import StatdiscError, quote
from statdisc.formula.expression import Expression
from statdisc.formula.tree import InputColumn, Node, Operation, walk
from statdisc.streams.stream import Stream

#: The functions that make a factor of their argument.
_FACTORS = ("C", "factor", "as.factor", "ordered")
_BY_ORDER = {"as.numeric", "as.integer", "ordered", "levels", ".cat.codes"}
_BY_ORDER |= {"lt", "le", "gt", "ge", "<", "<=", ">", ">="}


def label_inputs(term: Expression) -> list[str]:
    """The columns that a term turns into factors, so that even numbers in them are labels."""
    nodes = walk(term.tree) if term.tree else ()
    calls = (node for node in nodes if isinstance(node, Operation) and node.name in _FACTORS)
    return [term.inputs[x.number] for c in calls for x in c.arguments if isinstance(x, InputColumn)]


def refuse_lost_order(term: Expression, stream: Stream) -> None:
    """Refuse a term that would take the alphabet's order for that of a stored factor."""
    for name in dict.fromkeys(term.inputs[k] for k in _by_order(term.tree)):
        if stream.source.lacks_order(stream.header[name]):
            raise StatdiscError(
                f"The term {quote(term.name)} goes by the order of the levels of {quote(name)}, "
                f"which {stream.engine} does not keep. List them, as in "
                f"ordered({name}, levels=c(...)), or cast the column to an ordered type, such as "
                "an Enum."
            )


def _by_order(tree: Node | None) -> list[int]:
    calls = [node for node in (walk(tree) if tree else ()) if isinstance(node, Operation)]
    using = [c for c in calls if c.name in _BY_ORDER or {"labels", "ordered"} & {*c.keywords}]
    return [k for call in using for k in _as_stored(call)]


def _as_stored(call: Operation) -> list[int]:
    """The inputs that reach a call with their levels in the order of the source."""
    parts = () if "levels" in call.keywords else call.arguments
    inner = (x for x in parts if isinstance(x, Operation) and x.name in (*_FACTORS, "I", "relevel"))
    own = [x.number for x in parts if isinstance(x, InputColumn)]
    return own + [k for x in inner for k in _as_stored(x)]
