"""Runs one checked query: read-only, for a limited time, and with a result of limited size."""

from collections.abc import Sequence

from sqlpolicy.catalog.live.source import engine_of, is_address
from sqlpolicy.guard.drivers.base import Bounds, Database, QueryError, Request, Rows
from sqlpolicy.guard.drivers.pool import Pool
from sqlpolicy.guard.drivers.postgres import Postgres
from sqlpolicy.guard.drivers.sqlite import Sqlite, read_only_sqlite, run_on_sqlite, sqlite_path

__all__ = [
    "Bounds",
    "Database",
    "Postgres",
    "QueryError",
    "Request",
    "Rows",
    "database_at",
    "read_only_sqlite",
    "run_on_sqlite",
    "sqlite_path",
]


def database_at(address: str, search_path: Sequence[str], roles: Sequence[str], pool: Pool | None = None) -> Database:
    """Open a database by URL, or by the name of a SQLite or DuckDB file.

    On PostgreSQL, queries run as the role if there is only one, it exists, and the login may set it. Otherwise they run
    as the login, unless that would show more rows. Only PostgreSQL uses the pool.
    """
    if address.startswith("sqlite:") or not is_address(address):
        return Sqlite(sqlite_path(address))
    engine, plain = engine_of(address)
    if engine == "duckdb":
        from sqlpolicy.guard.drivers.duckdb import DuckDb

        return DuckDb(plain, search_path)
    if engine == "mysql":
        from sqlpolicy.guard.drivers.mysql import MySql

        return MySql(plain)
    return Postgres(plain, search_path, roles, pool)
