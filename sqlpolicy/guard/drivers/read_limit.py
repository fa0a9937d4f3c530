"""Limits the bytes that a driver reads from a server.

A driver takes in a whole row before it returns any of it, and PostgreSQL's rows, errors and notices can each have a
gigabyte. No driver has a limit for that, and no rewriting of a query can shorten an error. So while a query runs, the
driver's file descriptor leads to a thread that passes the bytes on and counts them. TLS passes through unchanged.
"""

import os
import selectors
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from sqlpolicy.guard.drivers.base import Bounds, size_error

_CHUNK_BYTES = 64 * 1024
_SEND_SECONDS = 60


@contextmanager
def read_limit(descriptor: int, bounds: Bounds, *, is_open: Callable[[], bool]) -> Iterator[None]:
    """End the connection if the server sends more than `bounds.size` bytes. The driver's error becomes a QueryError.

    `descriptor` is the driver's socket, which must not block. `is_open` tells whether the driver still has it.
    """
    if sys.platform == "win32":  # There a socket cannot take the place of another.
        yield
        return
    drivers_end, relays_end = socket.socketpair()
    with drivers_end, relays_end, socket.socket(fileno=os.dup(descriptor)) as server:
        server.settimeout(_SEND_SECONDS)
        relay = _Relay(server, relays_end, bounds.size)
        relay.start()
        drivers_end.setblocking(False)
        os.dup2(drivers_end.fileno(), descriptor, inheritable=False)
        try:
            yield
        except Exception:
            if relay.is_past_limit:
                raise size_error(bounds) from None
            raise
        finally:
            if is_open():  # Otherwise the number may already be another thread's file.
                os.dup2(server.fileno(), descriptor, inheritable=False)
            with suppress(OSError):  # On some systems it is an error if the relay has already shut its end.
                drivers_end.shutdown(socket.SHUT_RDWR)
            relay.join()


class _Relay(Thread):
    """Passes bytes both ways, until one side closes or the server has sent too many."""

    def __init__(self, server: socket.socket, driver: socket.socket, most_bytes: int) -> None:
        super().__init__(daemon=True)
        self._server = server
        self._driver = driver
        self._remaining = most_bytes
        self.is_past_limit = False

    def run(self) -> None:
        with suppress(OSError):
            self._pass_on()
        with suppress(OSError):
            self._driver.shutdown(socket.SHUT_RDWR)

    def _pass_on(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._server, selectors.EVENT_READ, self._to_driver)
            selector.register(self._driver, selectors.EVENT_READ, self._to_server)
            while all(key.data() for key, _ in selector.select()):
                pass

    def _to_server(self) -> bool:
        """Pass on one chunk, and return whether more may follow."""
        data = self._driver.recv(_CHUNK_BYTES)
        self._server.sendall(data)
        return bool(data)

    def _to_driver(self) -> bool:
        """Pass on one chunk, and return whether more may follow."""
        data = self._server.recv(_CHUNK_BYTES)
        self._driver.sendall(data[: self._remaining])
        self._remaining -= len(data)
        if self._remaining < 0:
            self.is_past_limit = True
            self._server.shutdown(socket.SHUT_RDWR)
            return False
        return bool(data)
