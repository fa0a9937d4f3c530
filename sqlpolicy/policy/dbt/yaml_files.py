"""Reads dbt's YAML files, with YAML's usual types. Each string knows where it stands."""

from pathlib import Path
from typing import Any

import yaml

from sqlpolicy.errors import UnreadableError
from sqlpolicy.policy.dbt.yaml_values import as_mapping
from sqlpolicy.policy.yaml_events import LOADER
from sqlpolicy.text import display_path, read_text

_MAX_DEPTH = 100
_MAX_VALUES = 2_000_000
"""The most values that a file may have once every alias is expanded."""


class PlacedText(str):
    """A string of a YAML file. Lines and columns count from 1."""

    line: int
    column: int


class _Loader(LOADER):  # type: ignore[misc, valid-type]
    def construct_placed_text(self, node: yaml.ScalarNode) -> PlacedText:
        text = PlacedText(self.construct_scalar(node))
        text.line = node.start_mark.line + 1
        text.column = node.start_mark.column + 1
        return text


_Loader.add_constructor("tag:yaml.org,2002:str", _Loader.construct_placed_text)


def read_yaml(path: Path) -> dict[Any, Any]:
    """Read one file. A file that is not a mapping counts as empty."""
    text = read_text(path)
    try:
        if excess := _excess(text):
            raise UnreadableError(display_path(path), 0, excess)
        return as_mapping(yaml.load(text, _Loader))
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UnreadableError(display_path(path), mark.line + 1 if mark else 0, "is not valid YAML") from None


def _excess(text: str) -> str:
    """Say why a text is too much to load, if it is. Loading might overflow the C stack, but parsing events cannot."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    count = 0
    for event in yaml.parse(text, LOADER):
        count += 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = _MAX_VALUES  # A collection that holds its own alias has no end.
            if len(opened) > _MAX_DEPTH:
                return "is nested too deeply"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_at_start = opened.pop()
            sizes[anchor] = count - count_at_start
        elif isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 0)
        if count > _MAX_VALUES:
            return f"expands to more than {_MAX_VALUES:,} values"
    return ""
