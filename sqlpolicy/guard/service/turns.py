"""Bounds the work that runs at once, and shares it among the callers."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from math import ceil
from weakref import WeakValueDictionary

import anyio
from mcp.server.mcpserver.exceptions import ToolError

TURN_SECONDS = 30


class Turns:
    """Lets a number of calls run at once, and at most half of them for one caller. The others wait in their order."""

    def __init__(self, count: int) -> None:
        self._all = anyio.Semaphore(count)
        self._share = ceil(count / 2)
        self._by_caller = WeakValueDictionary[str | None, anyio.Semaphore]()
        """A caller's entry lasts while one of its calls runs or waits."""

    @asynccontextmanager
    async def take(self, caller: str | None) -> AsyncIterator[None]:
        own = self._by_caller.setdefault(caller, anyio.Semaphore(self._share))
        async with AsyncExitStack() as held:
            try:
                with anyio.fail_after(TURN_SECONDS):
                    await held.enter_async_context(own)
                    await held.enter_async_context(self._all)
            except TimeoutError:
                raise ToolError("The service is busy, so try again later. The query is not at fault.") from None
            yield
