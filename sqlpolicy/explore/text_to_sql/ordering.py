"""Finds out how far a reference query fixes the order of its rows.

The rows do not show that, since a query may sort by what it does not select. So the query is run twice more, with its
result columns as further sort keys, ascending and descending. Rows that tie then change places, and no others do.
"""

from collections.abc import Iterator

from sqlpolicy.explore.text_to_sql.databases import Database
from sqlpolicy.explore.text_to_sql.results import ranks_of
from sqlpolicy.explore.text_to_sql.words import Word, words
from sqlpolicy.guard.execution import QueryError, Rows
from sqlpolicy.sql.dialect import Dialect

_ROW_LIMITS = ("limit", "offset", "fetch")
_DIRECTIONS = ("ASC NULLS FIRST", "DESC NULLS LAST")


def reference_ranks(database: Database, sql: str, result: Rows) -> tuple[int, ...] | None:
    """Return a rank for each row, or no ranks if the order is free or the database cannot tell it.

    None means that the query has several right results, because its LIMIT keeps only some of the rows that tie.
    """
    data = sql.encode()
    outer = list(_outer_words(database.dialect, sql))
    keywords = [data[word.start : word.end].lower().decode(errors="replace") for word in outer]
    is_ordered = "order" in keywords
    start = keywords.index("order") if is_ordered else 0
    limit = next((at for at in range(start + 1, len(outer)) if _starts_limit(keywords, at)), None)
    if not is_ordered and limit is None:
        return ()
    end = outer[-1 if limit is None else limit - 1].end
    results = []
    for direction in _DIRECTIONS:
        keys = ", ".join(f"{number} {direction}" for number in range(1, len(result.columns) + 1))
        addition = f", {keys} " if is_ordered else f" ORDER BY {keys} "
        try:
            rows = database.run(data[:end].decode() + addition + data[end:].decode(), database.tables)
        except QueryError:  # Values of some types, such as json, cannot be sorted.
            return ()
        if not isinstance(rows, Rows) or rows.truncated:
            return ()
        results.append(rows)
    ranks = ranks_of(*results)
    return ranks if is_ordered or ranks is None else ()


def _starts_limit(keywords: list[str], at: int) -> bool:
    """Whether a clause that limits the rows starts here. Some dialects allow its keywords as names of columns."""
    return keywords[at] in _ROW_LIMITS and keywords[at - 1] not in ("select", "by", "as", ",", ".")


def _outer_words(dialect: Dialect, sql: str) -> Iterator[Word]:
    """Yield the tokens that are outside all brackets, with each outermost closing bracket and without a semicolon."""
    depth = 0
    for word in words(dialect, sql):
        sign = word.text if word.kind == "sign" else ""
        if sign == "(":
            depth += 1
        elif sign == ")":
            depth -= 1
        if not depth and sign != ";":
            yield word
