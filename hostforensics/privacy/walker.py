"""Finding each text in a record by its declared kind, and applying that kind's rule."""

import types
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from hostforensics.records.text_kinds import TextKind

# Takes a text and returns what may stand in its place. An empty result leaves the text out.
Rule = Callable[[Any], Any]
_T = TypeVar("_T")
_NO_TEXT = (int, float, bool, types.NoneType)


class RecordRule:
    """A rule that also needs the record that holds the text. Elsewhere, the text is left out."""

    def __init__(self, apply: Callable[[Any, Any], Any]) -> None:
        self.apply = apply

    def __call__(self, text: object) -> str:
        return ""


Rules = Mapping[TextKind, Rule]


def keep(text: _T) -> _T:
    """The rule for a text that stays as it is. The walker does not even visit such a field."""
    return text


def drop(text: object) -> str:
    """The rule for a text that is never written."""
    return ""


def _is_record(hint: Any) -> bool:
    is_class = isinstance(hint, type) and typing.get_origin(hint) is None
    return is_class and (issubclass(hint, msgspec.Struct) or hasattr(hint, "_fields"))


def _fields(record_type: type) -> dict[str, Any]:
    return typing.get_type_hints(record_type, include_extras=True)


def _kind(hint: Any) -> TextKind | None:
    notes = getattr(hint, "__metadata__", ())
    return next((each for each in notes if isinstance(each, TextKind)), None)


def _without_none(hint: Any) -> Any:
    arguments = typing.get_args(hint)
    return arguments[0] if arguments[1:] == (types.NoneType,) else hint


def _inner(hint: Any) -> tuple[Any, ...] | None:
    """Return the types that a type is made of, or None if it is opaque and could hold text."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint in _NO_TEXT or origin is Literal:
        return ()
    if origin is Annotated:
        return arguments[:1]
    return arguments if origin in (list, dict, typing.Union, types.UnionType) else None


def declarations(hint: Any, field: str = "") -> Iterator[tuple[str, TextKind | None]]:
    """Yield each text field within a type, as `Type.field`, with its kind or None for none."""
    if kind := _kind(hint):
        yield field, kind
    elif _is_record(hint):
        for name, each in _fields(hint).items():
            yield from declarations(each, f"{hint.__name__}.{name}")
    elif (inner := _inner(hint)) is None:
        yield field, None
    else:
        for each in inner:
            yield from declarations(each, field)


class Walker:
    """Applies rules to records. A record is copied where it changes, and is never altered.

    Each type is looked at once, to build a function that visits only the fields with a rule.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._visitors: dict[type, Rule] = {}
        self._copies: dict[int, Any] | None = None

    def __call__(self, record: _T) -> _T:
        """Return a record with the rules applied."""
        return typing.cast(_T, self._record_visitor(type(record))(record))

    def keeping_shared(self, record: _T) -> _T:
        """Like a call, for a record in which several parts point at one and the same object."""
        self._copies = {}
        try:
            return self(record)
        finally:
            self._copies = None

    def rules_for(self, record_type: type) -> dict[str, Rule]:
        """Return the rule for each field that has one, for a table whose rows were such records."""
        rules = {name: self._visitor(hint) for name, hint in _fields(record_type).items()}
        return {name: rule for name, rule in rules.items() if rule is not keep}

    def _visitor(self, hint: Any) -> Rule:
        if kind := _kind(hint):
            return self._rules[kind]
        if _is_record(hint):
            return self._record_visitor(hint)
        if (inner := _inner(hint)) is None:
            return drop
        visitors = [self._visitor(each) for each in inner if each is not types.NoneType]
        if all(each is keep for each in visitors):
            return keep
        origin, first, last = typing.get_origin(hint), visitors[0], visitors[-1]
        if origin is list:
            return lambda items: [new for each in items if (new := first(each)) != ""]
        if origin is dict:
            return lambda items: {
                new: last(value) for key, value in items.items() if (new := first(key)) != ""
            }
        if len(visitors) == 1:
            return first
        # In a union of several types, only a record says at run time what it declares.
        return lambda value: self(value) if _is_record(type(value)) else ""

    def _record_visitor(self, record_type: type) -> Rule:
        if record_type not in self._visitors:
            self._visitors[record_type] = self._build(record_type)
        return self._visitors[record_type]

    def _build(self, record_type: type) -> Rule:
        visitors = list(self.rules_for(record_type).items())
        if not visitors:
            return keep
        optional = {
            name for name, hint in _fields(record_type).items() if _without_none(hint) != hint
        }
        replace = getattr(record_type, "_replace", msgspec.structs.replace)

        def visit_record(record: Any) -> Any:
            copies = self._copies
            if copies is not None and id(record) in copies:
                return copies[id(record)]
            changes = {}
            for name, visit in visitors:
                if old := getattr(record, name):
                    new = visit.apply(old, record) if type(visit) is RecordRule else visit(old)
                    if new is not old:
                        changes[name] = None if new == "" and name in optional else new
            copy = replace(record, **changes) if changes else record
            if copies is not None:
                copies[id(record)] = copy
            return copy

        return visit_record
