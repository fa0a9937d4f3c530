"""What the drivers share: a query's limits, its result and its errors."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

MAX_BYTES = 16 * 1024 * 1024
_LONGEST_MESSAGE = 10_000


class Rows(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool


class Bounds(NamedTuple):
    """The limits on one query: its time, the number of rows that are returned, and their bytes."""

    seconds: float = 10
    rows: int = 100
    size: int = MAX_BYTES
    memory: int | None = None
    """The bytes of memory that the process may use, if it is a worker."""


class TableName(NamedTuple):
    schema: str
    name: str


ReadTables = Mapping[TableName, bool]
"""The tables that a query reads, each with whether the guard alone keeps the caller to its rows."""


class Request(NamedTuple):
    """What a database needs to run a confined query, besides its text."""

    settings: Mapping[str, str] = MappingProxyType({})
    """The settings from which row policies read the context."""
    may_run_as_login: Callable[[], bool] = lambda: False
    """Whether a query that the server has refused to the role may run as the login. It may raise SqlPolicyError."""
    tables: Callable[[], ReadTables | None] = lambda: None
    """Gives the tables that the query reads with its caller's privileges, or None if they are not all known."""
    is_plan: bool = False
    """Whether the text is an EXPLAIN."""
    may_leave_state: bool = False
    """Whether it calls a function that may leave something in the session, so that no other query may follow it."""


PLAIN_REQUEST = Request()


class QueryError(Exception):
    """The database refused a query, or failed at it. The text may hold anything: a row's value, a hidden name."""

    def __init__(self, message: str, kind: str, *, is_about_query_text: bool = False) -> None:
        super().__init__(message[:_LONGEST_MESSAGE])
        self.kind = kind
        """The class of the error, such as `division by zero`. It holds no name and no value."""
        self.is_about_query_text = is_about_query_text and len(message) <= _LONGEST_MESSAGE
        """The message is whole, is about the query's own text, and came before any row was read."""

    def __reduce__(self) -> tuple[object, ...]:
        return QueryError, (str(self), self.kind), vars(self)


def timeout_error(bounds: Bounds) -> QueryError:
    unit = "second" if bounds.seconds == 1 else "seconds"
    message = f"it took more than {bounds.seconds:g} {unit}"
    return QueryError(message, message)


def memory_error() -> QueryError:
    message = "it needs too much memory"
    return QueryError(message, message)


def size_error(bounds: Bounds) -> QueryError:
    message = f"its result has more than {bounds.size:,} bytes, so ask for fewer rows or for a part of each long value"
    return QueryError(message, message)


def limited_rows(columns: list[str], rows: Iterable[Sequence[Any]], bounds: Bounds) -> Rows:
    """Take rows up to the limit on their number. If they are too large, raise QueryError without taking more."""
    remaining = iter(rows)
    taken = []
    size = sum(map(_size_of, columns))
    for row in islice(remaining, bounds.rows):
        size += sum(map(_size_of, row))
        if size > bounds.size:
            break
        taken.append(tuple(row))
    if size > bounds.size:
        raise size_error(bounds)
    return Rows(columns, taken, truncated=next(remaining, None) is not None)


def _size_of(value: object) -> int:
    if isinstance(value, int):  # Python refuses to write a very long integer as text.
        return value.bit_length() // 8 + 1
    return len(value if isinstance(value, bytes) else str(value).encode("utf-8", "replace"))


def search_path_setting(schemas: Sequence[str]) -> str:
    return ",".join('"' + schema.replace('"', '""') + '"' for schema in schemas)


class Database:
    """Runs each query on a new connection or a clean one from a pool, so threads and callers may share it."""

    dialects: tuple[str, ...]
    is_embedded = False
    """Whether the engine runs in the process that calls it, and so uses that process's memory."""
    role: str | None = None
    """The database's own role that the queries run as, if that is not the login."""

    def run(self, sql: str, bounds: Bounds, request: Request = PLAIN_REQUEST) -> Rows:
        """Raises QueryError, or SqlPolicyError if the database cannot be reached."""
        raise NotImplementedError

    def cautions(self, tables: ReadTables, *, needs_login: bool) -> Iterator[str]:
        """Yield what may go wrong with queries of these tables. `needs_login` says that some cannot run as the role."""
        return iter(())
