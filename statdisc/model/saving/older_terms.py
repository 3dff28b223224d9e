"""The terms of a file of version 5, rewritten so that they keep their values."""

from typing import Any

Content = dict[str, Any]


def terms_from_version_5(content: Content) -> Content:
    """Version 5 checked no labels of a term's inputs, and its functions of text trimmed it."""
    encoder = content["encoder"]
    response, *variables = (
        each
        | {
            "term": each["term"] and _term(each["term"]),
            "inputs": [one | {"labels": None} for one in each["inputs"]],
        }
        for each in (encoder["response"], *encoder["variables"])
    )
    return content | {"encoder": encoder | {"response": response, "variables": variables}}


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
