"""Reading what a newer release wrote: all that we know of it, and a note of the rest.

Records refuse unknown fields, so that the usual case costs nothing. Only one that is refused comes
here, to be read again without the parts that this release does not know.
"""

import functools
import re
from typing import Any

import msgspec
from msgspec import inspect

from hostforensics.records.base import Missing

_MOST_NAMED = 8
# Stands for a record, or an item of a list, that means nothing to us without what we do not know.
_SKIP = object()
_shape_of = functools.cache(inspect.type_info)


class Skipped:
    """Gathers the names of what was skipped in one file."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}

    def add(self, what: str, *words: object) -> None:
        """Note a name. It is a stranger's text, so it is shown only if it looks like a key."""
        if len(self._names) <= _MOST_NAMED:
            keys = (each if re.fullmatch(r"[a-z_.\d-]{1,40}", str(each)) else "?" for each in words)
            self._names[what.format(*keys)] = None

    def note(self) -> list[Missing]:
        """Return the record that tells the reader, if anything was skipped."""
        names = [*self._names][:_MOST_NAMED] + ["and more"] * (len(self._names) > _MOST_NAMED)
        why = f"this release skipped what it does not know: {', '.join(names)}"
        remedy = "Upgrade hostforensics to read all of it."
        return [Missing(0, "part of what a newer release recorded", why, remedy)] if names else []

    def decode(self, raw: bytes | str, expected: Any) -> Any:
        """Return what we know of a JSON value, or None. Raises msgspec's errors for a bad one."""
        known = self._known(msgspec.json.decode(raw), _shape_of(expected), "")
        return None if known is _SKIP else msgspec.convert(known, expected)

    def _known(self, value: Any, shape: inspect.Type, field: str) -> Any:
        """A value of the wrong type is returned as it is, for msgspec to refuse."""
        if isinstance(shape, inspect.UnionType):
            return self._one_of(value, shape, field)
        if isinstance(shape, inspect.StructType) and isinstance(value, dict):
            return self._record(value, shape)
        if isinstance(shape, inspect.ListType) and isinstance(value, list):
            items = (self._known(each, shape.item_type, field) for each in value)
            return [each for each in items if each is not _SKIP]
        if isinstance(shape, inspect.NamedTupleType) and isinstance(value, list):
            if len(value) > len(shape.fields):
                self.add("further columns of {}", field)
            return value[: len(shape.fields)]
        if (
            isinstance(shape, inspect.LiteralType)
            and isinstance(value, str)
            and isinstance(shape.values[0], str)
            and value not in shape.values
        ):
            self.add("the value {} of {}", value, field)
            return "unknown" if "unknown" in shape.values else _SKIP
        return value

    def _one_of(self, value: Any, shape: inspect.UnionType, field: str) -> Any:
        options = [each for each in shape.types if not isinstance(each, inspect.NoneType)]
        if len(options) == 1:
            known = self._known(value, options[0], field)
            return None if known is _SKIP else known
        tag = value.get("type") if isinstance(value, dict) else None
        if not isinstance(tag, str):
            return value
        for each in options:
            if isinstance(each, inspect.StructType) and each.tag == tag:
                return self._record(value, each)
        self.add("records of type {}", tag)
        return _SKIP

    def _record(self, value: dict[str, Any], shape: inspect.StructType) -> Any:
        shapes = {each.encode_name: each.type for each in shape.fields}
        known = {}
        for key, each in value.items():
            if key in shapes:
                known[key] = self._known(each, shapes[key], key)
            elif key == shape.tag_field:
                known[key] = each
            else:
                self.add("the field {}", key)
        return _SKIP if any(each is _SKIP for each in known.values()) else known
