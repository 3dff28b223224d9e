"""Names and text as standard SQL quotes them."""

from statdisc.base.errors import StatdiscError, quote


def sql_name(name: str) -> str:
    """The name of a table or a column, in double quotes."""
    return _between('"', name)


def sql_text(text: str) -> str:
    """A string constant."""
    return _between("'", text)


def _between(mark: str, text: str) -> str:
    if "\0" in text:
        raise StatdiscError(
            f"{quote(text)} has a null character, which SQL cannot hold. Rename it."
        )
    return mark + text.replace(mark, 2 * mark) + mark
