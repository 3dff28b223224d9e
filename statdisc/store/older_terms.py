"""The terms of older files, rewritten so that they keep their values."""

import re
from collections.abc import Callable
from typing import Any

from statdisc.store.terms import IN_ORDER

Content = dict[str, Any]


def with_variables(content: Content, changes: Callable[[Content], Content]) -> Content:
    """The content with the fields that `changes` gives for each variable and the response."""
    encoder = content["encoder"]
    response, *variables = (v | changes(v) for v in (encoder["response"], *encoder["variables"]))
    return content | {"encoder": encoder | {"response": response, "variables": variables}}


def terms_from_version_5(content: Content) -> Content:
    """Version 5 checked no labels of a term's inputs, and its functions of text trimmed it."""

    def changes(old: Content) -> Content:
        inputs = [each | {"labels": None} for each in old["inputs"]]
        return {"term": old["term"] and _term(old["term"]), "inputs": inputs}

    return with_variables(content, changes)


def _term(old: Content) -> Content:
    if "args" not in old:
        return old
    name, args = old["op"], [_term(argument) for argument in old["args"]]
    named = {keyword: _term(argument) for keyword, argument in old.get("named", {}).items()}
    if name in ("tolower", "toupper"):  # they were Python's, in which one letter may become two
        text = [_trimmed(args[0]), {"op": "constant", "value": "object"}]
        return {"op": f".str.{name[2:]}()", "args": [{"op": ".astype()", "args": text}]}
    if name == "grepl" and "x" in named:
        named["x"] = _trimmed(named["x"])
    elif name in ("substr", "nchar", "startsWith", "endsWith"):
        args[0] = _trimmed(args[0])
    elif name in ("paste", "paste0"):
        args = [each if each["op"] == "constant" else _trimmed(each) for each in args]
    return old | {"args": args} | ({"named": named} if named else {})


def _trimmed(term: Content) -> Content:
    return {"op": "trimws", "args": [term]}


def terms_from_version_6(content: Content) -> Content:
    """Version 6 kept the names in ``cbind(b=x, a=z)``, which a JSON tool may have reordered."""
    if list(content)[:2] == ["statdisc", "method"]:
        return content
    return with_variables(
        content, lambda old: {"term": old["term"] and _as_written(old["term"], old["name"])}
    )


def _as_written(old: Content, text: str) -> Content:
    if "args" not in old:
        return old
    named = {keyword: _as_written(each, text) for keyword, each in old.get("named", {}).items()}
    if old["op"] in IN_ORDER and len(named) > 1:
        written = re.findall(r"(\w+)`?\s*=(?!=)", text.replace(".", "_"))
        if any(written.count(keyword) != 1 for keyword in named):
            raise ValueError("the order of a term's arguments is lost")
        named = {keyword: named[keyword] for keyword in written if keyword in named}
    return old | {"args": [_as_written(each, text) for each in old["args"]], "named": named}
