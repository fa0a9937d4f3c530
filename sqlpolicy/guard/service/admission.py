"""Decides which requests are accepted, and bounds the number of those in progress."""

from collections import Counter
from collections.abc import Callable

import anyio
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.mcpserver import Context
from mcp.types import INVALID_REQUEST
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sqlpolicy.guard.mcp_server import Requester
from sqlpolicy.guard.service.requesters import ForbiddenError, Requesters

BODY_SECONDS = 10
_REQUESTER = "sqlpolicy.requester"


class Admission:
    """Middleware that gives a request with a valid token its requester, and a place among those in progress.

    A caller gets a place only while it has fewer than are free. So one caller can have half of them, and however many
    requests a few callers send, they leave places for the others.
    """

    def __init__(self, app: ASGIApp, requesters: Requesters, places: int, report: Callable[[str], None]) -> None:
        self._app = app
        self._requesters = requesters
        self._free_places = places
        self._places_by_caller = Counter[str]()
        self._report = report

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        user = scope.get("user")
        if not isinstance(user, AuthenticatedUser):  # The SDK answers 401, without reading the body.
            await self._app(scope, receive, send)
            return
        caller = user.access_token.client_id
        if not self._free_places:
            await _try_later(503, "The queue is full.")(scope, receive, send)
        elif self._places_by_caller[caller] >= self._free_places:
            await _try_later(429, "This caller has too many requests in progress.")(scope, receive, send)
        else:
            self._free_places -= 1
            self._places_by_caller[caller] += 1
            try:
                await self._serve(user, scope, receive, send)
            finally:
                self._free_places += 1
                self._places_by_caller -= Counter([caller])  # This also forgets a caller who has none left.

    async def _serve(self, user: AuthenticatedUser, scope: Scope, receive: Receive, send: Send) -> None:
        claims = user.access_token.claims or {}
        try:
            scope[_REQUESTER] = await anyio.to_thread.run_sync(self._requesters.for_claims, claims)
        except ForbiddenError as error:
            self._report(f"{claims['sub']} was refused: {error}")
            await _refusal(403, str(error))(scope, receive, send)
            return
        try:
            await self._app(scope, _with_deadline(receive), send)
        except _SlowBodyError:
            await _refusal(408, "The request took too long to arrive.")(scope, receive, send)


class _SlowBodyError(Exception):
    """The body of a request did not arrive in time."""


def _with_deadline(receive: Receive) -> Receive:
    """Limit the wait for the body, so that a stalled client does not keep its place."""
    deadline = anyio.current_time() + BODY_SECONDS
    is_complete = False

    async def receive_in_time() -> Message:
        nonlocal is_complete
        if is_complete:
            return await receive()
        with anyio.CancelScope(deadline=deadline):
            message = await receive()
            is_complete = not message.get("more_body")
            return message
        raise _SlowBodyError

    return receive_in_time


def _refusal(status: int, message: str) -> JSONResponse:
    """The body is an error of JSON-RPC, because an MCP client shows the text of no other."""
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": INVALID_REQUEST, "message": message}}, status)


def _try_later(status: int, description: str) -> JSONResponse:
    response = _refusal(status, description)
    response.headers["Retry-After"] = "1"
    return response


def requester_of(context: Context) -> Requester:
    """The requester of the very HTTP request that carried a tool's call."""
    request = context.request_context.request
    assert request is not None
    requester: Requester = request.scope[_REQUESTER]
    return requester
