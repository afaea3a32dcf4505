"""The names that privacy/ still imports. It goes once that draws on the registry."""

from hostforensics.parsers.message import Fact
from hostforensics.parsers.registry import recognise

__all__ = ["Fact", "recognise", "spans"]


def spans(fact: Fact) -> dict[str, tuple[int, int]]:
    """Return where each field stands in a fact's text."""
    match = fact.message.regex.search(fact.text)
    return {key: match.span(key) for key in fact.fields} if match else {}
