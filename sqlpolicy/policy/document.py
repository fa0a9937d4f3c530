"""YAML as located text. It is built from the parser's events, so `on`, `no` and `010` stay the names that they are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from sqlpolicy.errors import PolicyError

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
BYTES = 8 * 1024 * 1024
DEPTH = 20
VALUES = 1_000_000
"""With every alias expanded."""


class Place(NamedTuple):
    path: str
    line: int
    column: int

    def error(self, message: str) -> PolicyError:
        return PolicyError(f"{self.path}:{self.line}:{self.column}: {message}")


class Text(str):
    place: Place


class Items(list[Any]):
    place: Place


class Table(dict[Any, Any]):
    """Its keys are `Text`. A key without a value has None."""

    place: Place

    def key(self, name: str) -> Text:
        found: Text = next(key for key in self if key == name)
        return found


def text_at(value: str, place: Place) -> Text:
    text = Text(value)
    text.place = place
    return text


def read(source: str, path: str, noun: str = "policy") -> Any:
    if len(source) > BYTES:
        raise PolicyError(f"{path}: a {noun} may have at most {BYTES:,} characters")
    try:
        return _Builder(yaml.parse(source, LOADER), path, noun).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = Place(path, mark.line + 1, mark.column + 1) if mark else Place(path, 1, 1)
        raise place.error(f"not valid YAML: {error.problem}{_hint(source, error)}") from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(source)
        before = source[: found.start() if found else 0].split("\n")
        raise Place(path, len(before), len(before[-1]) + 1).error("not valid YAML: a control character") from None


def _hint(source: str, error: yaml.MarkedYAMLError) -> str:
    if "alias" in (error.context or ""):
        return '; a name that starts with * must be in quotes, as in "*"'
    lines, mark = source.split("\n"), error.problem_mark
    if mark and mark.line < len(lines) and lines[mark.line][mark.column :].startswith("\t"):
        return "; indent with spaces, not tabs"
    return f" {error.context} from line {error.context_mark.line + 1}" if error.context and error.context_mark else ""


class _Builder:
    def __init__(self, events: Iterator[Any], path: str, noun: str) -> None:
        self.noun = noun
        self.events = events
        self.path = path
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def place(self, event: Any) -> Place:
        return Place(self.path, event.start_mark.line + 1, event.start_mark.column + 1)

    def document(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self.value(event, 0)
                if found is not None and value is not None:
                    raise self.place(event).error(f"a {self.noun} is one YAML document, and this is a second")
                found = value if found is None else found
        return found

    def value(self, event: Any, depth: int) -> Any:
        place, before = self.place(event), self.values
        if depth > DEPTH:
            raise place.error(f"nested more than {DEPTH} levels deep")
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event.anchor or "", place)
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise place.error(f"YAML tags have no meaning in a {self.noun}")
        self.count(1, place)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = text_at(event.value, place) if event.value or event.style else None
        elif isinstance(event, yaml.SequenceStartEvent):
            value = Items(self.value(each, depth + 1) for each in self.children())
            value.place = place
        else:
            value = self.table(place, depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def alias(self, name: str, place: Place) -> Any:
        if name not in self.anchors:
            raise place.error(f"no anchor &{name} comes before this alias; a name that starts with * must be in quotes")
        value, size = self.anchors[name]
        self.count(size, place)
        return value

    def count(self, values: int, place: Place) -> None:
        self.values += values
        if self.values > VALUES:
            raise place.error(f"the {self.noun} expands to more than {VALUES:,} values")

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def table(self, place: Place, depth: int) -> Table:
        table = Table()
        table.place = place
        for event in self.children():
            key, value = self.value(event, depth + 1), self.value(next(self.events), depth + 1)
            if not isinstance(key, Text):
                raise self.place(event).error("a key must be a name")
            merges = key == "<<" and not getattr(event, "style", "")
            for name, each in _merged(key, value) if merges else [(key, value)]:
                if name in table:  # for a merge too: YAML would let one list silently replace the other
                    raise key.place.error(f"duplicate key {name}; it is also on line {table.key(name).place.line}")
                table[name] = each
        return table


def _merged(key: Text, value: Any) -> Iterator[tuple[Text, Any]]:
    for table in value if isinstance(value, Items) else [value]:
        if not isinstance(table, Table):
            raise key.place.error("<< takes a mapping, or a list of mappings")
        yield from table.items()
