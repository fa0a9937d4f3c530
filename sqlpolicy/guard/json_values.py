"""Turns a database's values into those of JSON."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from math import isfinite
from typing import Any


def plain_rows(rows: Sequence[Sequence[Any]]) -> Iterator[list[Any]]:
    """Return the rows as values that JSON can hold. A number that it cannot hold exactly becomes text."""
    return ([_plain(value) for value in row] for row in rows)


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        if not value.is_finite() or Decimal(repr(float(value))) != value:
            return str(value)
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    is_native = value is None or isinstance(value, int | str) or (isinstance(value, float) and isfinite(value))
    return value if is_native else str(value)
