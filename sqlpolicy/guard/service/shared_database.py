"""Gives each guard of the service its database. They all share the connections and the worker processes."""

import sys
from collections.abc import Sequence

from sqlpolicy.guard.database import GuardedDatabase
from sqlpolicy.guard.drivers.pool import Pool
from sqlpolicy.guard.drivers.workers import Isolated, Workers
from sqlpolicy.guard.execution import Bounds, Database, database_at
from sqlpolicy.guard.guard import Guard


class SharedDatabase(GuardedDatabase):
    """A GuardedDatabase that uses a pool for PostgreSQL, and workers for SQLite and DuckDB."""

    def __init__(self, guard: Guard, address: str, bounds: Bounds, pool: Pool, workers: Workers) -> None:
        self._pool = pool
        self._workers = workers
        super().__init__(guard, address, timeout=bounds.seconds, max_rows=bounds.rows, max_bytes=bounds.size)

    def _open(self, address: str, search_path: Sequence[str], roles: Sequence[str]) -> Database:
        database = database_at(address, search_path, roles, self._pool)
        has_process_limits = sys.platform != "win32"
        return Isolated(database, self._workers) if database.is_embedded and has_process_limits else database
