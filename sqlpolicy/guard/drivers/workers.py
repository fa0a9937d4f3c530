"""Runs the queries of SQLite and DuckDB in other processes, whose memory and time the operating system limits.

These engines have no limit of their own that covers one huge value, or one slow call of a function.
"""

import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import sqlpolicy
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard.drivers.base import (
    PLAIN_REQUEST,
    Bounds,
    Database,
    QueryError,
    Request,
    Rows,
    memory_error,
    timeout_error,
)

_GRACE_SECONDS = 2
"""The time after a query's own limit at which its process is ended. It also covers loading the engine."""


class _Worker:
    """A process that runs one query at a time. It ends when its pipe is closed."""

    def __init__(self, memory: int) -> None:
        self.pipe, other_end = Pipe()
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(other_end.fileno()), str(memory)],
                # Python imports from the working folder first, and no code of the user's project may run.
                cwd=Path(sqlpolicy.__file__).parent.parent,
                pass_fds=[other_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must not end a query that the service waits for.
            )

    def close(self) -> None:
        self.pipe.close()
        self.process.wait()


class Workers:
    """Processes that may each use `memory` bytes. There are as many as have been needed at once."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._idle: deque[_Worker] = deque()

    def run(self, database: Database, sql: str, bounds: Bounds, *, is_plan: bool) -> Rows:
        bounds = bounds._replace(memory=self._memory)
        worker = self._take()
        try:
            worker.pipe.send((database, sql, bounds, is_plan, bounds.seconds + _GRACE_SECONDS))
            outcome: Rows | QueryError | SqlPolicyError = worker.pipe.recv()
        except (EOFError, OSError):
            worker.close()
            if worker.process.returncode == -signal.SIGALRM:
                raise timeout_error(bounds) from None
            message = "the engine stopped, perhaps because the query needs too much memory"
            raise QueryError(message, message) from None
        self._idle.append(worker)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _take(self) -> _Worker:
        with suppress(IndexError):
            while (worker := self._idle.pop()).process.poll() is not None:
                worker.close()
            return worker
        try:
            return _Worker(self._memory)
        except OSError as error:
            raise SqlPolicyError(f"no process can be started for a query: {error.strerror}") from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class Isolated(Database):
    """An embedded database whose queries are run by workers."""

    def __init__(self, database: Database, workers: Workers) -> None:
        self.dialects = database.dialects
        self._database = database
        self._workers = workers
        try:
            self.run("SELECT 1", Bounds())
        except QueryError as error:
            raise SqlPolicyError(f"not even SELECT 1 can be run, so raise --query-memory: {error}") from None

    def run(self, sql: str, bounds: Bounds, request: Request = PLAIN_REQUEST) -> Rows:
        return self._workers.run(self._database, sql, bounds, is_plan=request.is_plan)


def _work(pipe: Connection, memory: int) -> None:
    """The main function of a worker."""
    import resource

    with suppress(ValueError):  # The service itself already has a lower limit.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError):
        while True:
            pipe.send(_outcome(*pipe.recv()))


def _outcome(
    database: Database, sql: str, bounds: Bounds, is_plan: bool, most_seconds: float
) -> Rows | QueryError | SqlPolicyError:
    signal.setitimer(signal.ITIMER_REAL, most_seconds)  # SIGALRM has no handler, so it is fatal.
    try:
        return database.run(sql, bounds, Request(is_plan=is_plan))
    except MemoryError:
        return memory_error()
    except (QueryError, SqlPolicyError) as error:
        return error.with_traceback(None)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    _work(Connection(int(sys.argv[1])), int(sys.argv[2]))
