"""Reads the values in dbt's YAML files, which may have any shape."""

from typing import Any


def as_mapping(value: Any) -> dict[Any, Any]:
    """Return a mapping as it is, and an empty one for anything of another shape."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """Return the elements of a setting that may be a list, one value or nothing."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def mappings_in(value: Any) -> list[dict[Any, Any]]:
    """Return the mappings in a list. Anything of another shape is skipped."""
    return [element for element in value if isinstance(element, dict)] if isinstance(value, list) else []
