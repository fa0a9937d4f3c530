"""Runs a query on a SQLite file."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import monotonic
from typing import Any
from urllib.parse import unquote

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard.drivers.base import (
    PLAIN_REQUEST,
    Bounds,
    Database,
    QueryError,
    Request,
    Rows,
    limited_rows,
    timeout_error,
)


def sqlite_path(address: str) -> Path:
    """Return the file that `sqlite:///relative`, `sqlite:////absolute` or a plain file name stands for."""
    path = Path(unquote(address.removeprefix("sqlite:///")) if address.startswith("sqlite:") else address)
    if not path.is_file():
        shown = "--db" if "@" in address else path  # A mistyped address may hold a password.
        raise SqlPolicyError(f"{shown}: no such SQLite file; a server's address starts with postgresql:// or mysql://")
    return path.absolute()


@contextmanager
def read_only_sqlite(path: Path) -> Iterator[Any]:
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
            yield connection
    except sqlite3.Error as error:
        raise SqlPolicyError(f"{path}: cannot be read as a SQLite database: {error}") from None


class Sqlite(Database):
    dialects = ("sqlite",)
    is_embedded = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self.run("SELECT 1", Bounds())

    def run(self, sql: str, bounds: Bounds, request: Request = PLAIN_REQUEST) -> Rows:
        with read_only_sqlite(self._path) as connection:
            return run_on_sqlite(connection, sql, bounds, is_plan=request.is_plan)


def run_on_sqlite(connection: Any, sql: str, bounds: Bounds, *, is_plan: bool = False) -> Rows:
    """Run a query read-only. EXPLAIN runs first, to tell errors in the text from errors that depend on the rows."""
    import sqlite3

    deadline = monotonic() + bounds.seconds
    connection.text_factory = lambda data: data.decode("utf-8", "replace")
    connection.execute("PRAGMA query_only = ON")
    connection.set_progress_handler(lambda: monotonic() > deadline, 10_000)
    is_about_query_text = True
    try:
        if not is_plan:
            connection.execute(f"EXPLAIN {sql}").close()
            is_about_query_text = False
        with closing(connection.execute(sql)) as cursor:
            return limited_rows([column[0] for column in cursor.description or ()], cursor, bounds)
    except (sqlite3.Error, sqlite3.Warning) as error:
        if monotonic() > deadline:
            raise timeout_error(bounds) from None
        raise QueryError(str(error), "error", is_about_query_text=is_about_query_text) from None
    finally:
        connection.set_progress_handler(None, 0)
