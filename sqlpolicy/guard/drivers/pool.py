"""Connections to PostgreSQL that callers of any role use in turn. Nothing of one caller is left for the next."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from sqlpolicy.catalog.live import postgres
from sqlpolicy.catalog.live.source import driver, failure
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard.drivers.base import Request

_WAIT_SECONDS = 10
"""How long a query waits for a server that is down."""
_RETRY_SECONDS = 2
"""How long the pool tries to connect. Its pauses double, so a longer time would delay the recovery."""
_POLL_SECONDS = 1
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 15_000}
"""With these, a query does not wait for hours on a host that has vanished."""


class Pool:
    """At most `size` connections to one database. They are opened when they are first needed."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = Lock()
        self._pool: Any = None
        self._settings: WeakKeyDictionary[Any, frozenset[str]] = WeakKeyDictionary()
        """The names of the custom settings that each connection has had."""

    @contextmanager
    def connected(self, address: str, request: Request | None) -> Iterator[Any]:
        """Lend a connection for a caller's query. Without a request, it is for one of ours, which reads no setting.

        A driver's error that leaves the block becomes a SqlPolicyError without the password.
        """
        psycopg = driver("psycopg", "postgres")
        parameters: dict[str, Any] = _KEEPALIVES | postgres.connection_parameters(address) | {"prepare_threshold": None}
        pool = self._opened(address, parameters)
        try:
            connection = _borrow(pool)
            try:
                if self._is_as_new(connection, request.settings if request else None):
                    yield connection
                else:
                    # The pool counts it as lent until it is returned, so the new one does not exceed the size.
                    connection.close()
                    with postgres.connected(address, **parameters) as new_connection:
                        yield new_connection
            finally:
                with suppress(psycopg.Error):
                    connection.rollback()
                if request and request.may_leave_state:
                    connection.close()
                pool.putconn(connection)
        except psycopg.Error as error:
            raise failure(error, address, parameters.get("password")) from None

    def _is_as_new(self, connection: Any, settings: Collection[str] | None) -> bool:
        """Whether the query cannot tell the connection from a new one.

        A custom setting that was once set reads as '' ever after, and not as NULL. Not even DISCARD ALL undoes that.
        So the query must itself set each that the connection has had.
        """
        if settings is None:
            return True
        with self._lock:
            earlier = self._settings.get(connection, frozenset())
            self._settings[connection] = earlier.union(settings)
        return earlier.issubset(settings)

    def _opened(self, address: str, parameters: dict[str, Any]) -> Any:
        with self._lock:
            if self._pool is None:
                with postgres.connected(address):
                    pass  # A wrong address or password is an error at once. The pool would log it, and try again.
                self._pool = driver("psycopg_pool", "postgres").ConnectionPool(
                    kwargs=parameters,
                    min_size=0,
                    max_size=self._size,
                    reset=_discard_session,
                    reconnect_timeout=_RETRY_SECONDS,
                    name="sqlpolicy",
                    open=True,
                )
            return self._pool

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()


def _borrow(pool: Any) -> Any:
    """Return a live connection. A pool that has given up connecting starts anew only when it is asked again."""
    from tenacity import Retrying, retry_if_exception_type, stop_after_delay

    failed = driver("psycopg", "postgres").OperationalError  # The pool's timeout is one too.
    retrying = Retrying(retry=retry_if_exception_type(failed), stop=stop_after_delay(_WAIT_SECONDS), reraise=True)
    try:
        return retrying(_live_connection, pool)
    except failed:
        raise SqlPolicyError(f"the database cannot be reached: no connection within {_WAIT_SECONDS} seconds") from None


def _live_connection(pool: Any) -> Any:
    """The pool's own check would pause ever longer after each dead connection, of which a restart leaves many."""
    connection = pool.getconn(_POLL_SECONDS)
    try:
        pool.check_connection(connection)
    except Exception:
        connection.close()
        pool.putconn(connection)
        raise
    return connection


def _discard_session(connection: Any) -> None:
    """Drop the session's role, settings, advisory locks, cursors, prepared statements and temporary objects.

    If this fails, the pool closes the connection.
    """
    connection.autocommit = True
    connection.execute("DISCARD ALL")
    connection.autocommit = False
