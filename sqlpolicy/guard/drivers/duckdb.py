"""Runs a query on a DuckDB file."""

import os
from collections.abc import Sequence
from pathlib import Path
from threading import Event, Thread
from typing import Any

from sqlpolicy.catalog.live.duckdb import connected
from sqlpolicy.catalog.live.source import driver
from sqlpolicy.guard.drivers.base import (
    PLAIN_REQUEST,
    Bounds,
    Database,
    QueryError,
    Request,
    Rows,
    limited_rows,
    memory_error,
    search_path_setting,
    timeout_error,
)

_BYTES_FOR_A_THREAD = 256 * 1024 * 1024


class DuckDb(Database):
    dialects = ("duckdb",)
    is_embedded = True

    def __init__(self, file: str, search_path: Sequence[str]) -> None:
        self._file = str(Path(file).absolute()) if Path(file).exists() else file
        self._search_path = search_path_setting(search_path)
        self.run("SELECT 1", Bounds())

    def run(self, sql: str, bounds: Bounds, request: Request = PLAIN_REQUEST) -> Rows:
        duckdb = driver("duckdb", "duckdb")
        with connected(self._file, **_memory_settings(bounds.memory)) as connection:
            connection.execute("SET search_path = ?", [self._search_path])
            finished = Event()
            watchdog = Thread(target=_interrupt_when_late, args=(connection, bounds.seconds, finished), daemon=True)
            watchdog.start()
            try:
                connection.execute(sql)
                columns = [column[0] for column in connection.description or ()]
                return limited_rows(columns, iter(connection.fetchone, None), bounds)
            except duckdb.InterruptException:
                raise timeout_error(bounds) from None
            except duckdb.OutOfMemoryException:
                raise memory_error() from None
            except OverflowError as error:  # Python has no such value, as for an interval of a billion days.
                raise QueryError(str(error), "a value is out of range") from None
            except duckdb.Error as error:
                is_about_query_text = isinstance(
                    error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException
                )
                kind = f"{type(error).__name__.removesuffix('Exception').removesuffix('Error').lower()} error".strip()
                # The lines after the first suggest names, which the role may not be meant to know.
                raise QueryError(str(error).partition("\n")[0], kind, is_about_query_text=is_about_query_text) from None
            finally:
                finished.set()
                watchdog.join()


def _memory_settings(memory: int | None) -> dict[str, object]:
    """Without these, DuckDB would keep each block that it reads, and start a thread for each core."""
    if memory is None:
        return {}
    threads = min(max(memory // _BYTES_FOR_A_THREAD, 1), os.cpu_count() or 1)
    # DuckDB gets only half, because some of its allocations do not count towards its limit.
    return {"memory_limit": f"{memory // 2} bytes", "threads": threads}


def _interrupt_when_late(connection: Any, seconds: float, finished: Event) -> None:
    """Interrupt a DuckDB connection after some time, and go on doing so: it forgets that between two statements."""
    while not finished.wait(seconds):
        connection.interrupt()
        seconds = 0.05
