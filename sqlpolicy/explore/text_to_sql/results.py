"""Decides whether two queries gave the same answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from math import isnan
from typing import Any

from sqlpolicy.guard.execution import Rows

_MAX_COLUMN_ORDERS = 120
Values = tuple[Any, ...]


def _comparable(value: Any) -> Any:
    """Return a value in comparable form: sums of floats differ in their last digits, and 2 is 2.0."""
    if isinstance(value, list | tuple):
        return tuple(map(_comparable, value))
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    if not isinstance(value, float | Decimal):
        return value
    number = float(value)
    if isnan(number):
        return "NaN"
    return int(value) if number.is_integer() else float(f"{number:.11g}")


def _columns(result: Rows) -> list[Values]:
    return [tuple(_comparable(row[at]) for row in result.rows) for at in range(len(result.columns))]


def _matchings(wanted: Sequence[Counter[Any]], given: list[tuple[Values, Counter[Any]]]) -> Iterator[list[Values]]:
    """Yield each order of the given columns in which every column has the values that are wanted at its place."""
    pending = [(list[Values](), given)]
    while pending:
        chosen, remaining = pending.pop()
        if not remaining:
            yield chosen
            continue
        fitting = {column: at for at, (column, counts) in enumerate(remaining) if counts == wanted[len(chosen)]}
        pending += [
            ([*chosen, column], remaining[:at] + remaining[at + 1 :]) for column, at in reversed(fitting.items())
        ]


def same(reference: Rows, answer: Rows, ranks: Sequence[int] = ()) -> bool:
    """Whether the answer has the reference's rows. The names and the order of the columns do not count.

    If the reference is ordered, `ranks` has a number for each of its rows. Only rows of one rank may change places.
    """
    wanted = _columns(reference)
    given = _columns(answer)
    if answer.truncated or len(wanted) != len(given) or len(reference.rows) != len(answer.rows):
        return False
    ranks = ranks or [0] * len(reference.rows)
    rows = Counter(zip(ranks, *wanted, strict=True))
    matchings = _matchings([*map(Counter, wanted)], [(column, Counter(column)) for column in given])
    return any(Counter(zip(ranks, *columns, strict=True)) == rows for columns in islice(matchings, _MAX_COLUMN_ORDERS))


def ranks_of(ascending: Rows, descending: Rows) -> tuple[int, ...] | None:
    """Number the groups of tied rows, given the rows of one query with its ties broken in opposite directions.

    A group ends where both results have had the same rows. None means that the two do not hold the same rows.
    """
    if len(ascending.rows) != len(descending.rows):
        return None
    ranks = []
    rank = 0
    surplus: Counter[Values] = Counter()
    for one, other in zip(ascending.rows, descending.rows, strict=True):
        ranks.append(rank)
        for row, change in ((one, 1), (other, -1)):
            key = tuple(map(_comparable, row))
            surplus[key] += change
            if not surplus[key]:
                del surplus[key]
        if not surplus:
            rank += 1
    return None if surplus else tuple(ranks)
