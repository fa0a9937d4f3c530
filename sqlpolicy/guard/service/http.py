"""Serves the guard's MCP tools over streamable HTTP. There are no sessions: each request stands on its own token."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

import anyio
import uvicorn
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.middleware import Middleware

from sqlpolicy import __version__
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard import mcp_server
from sqlpolicy.guard.service.admission import Admission, requester_of
from sqlpolicy.guard.service.requesters import Requesters
from sqlpolicy.guard.service.tokens import TokenError, Verifier
from sqlpolicy.guard.service.turns import Turns

PATH = "/mcp"
MOST_REQUEST_BYTES = 256 * 1024
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_CHECKS_AT_ONCE = 4
_THREADS_FOR_ADMISSION = 4
_SHUTDOWN_SECONDS = 30


class Capacity(NamedTuple):
    connections: int
    """How many queries run at once."""
    queue: int
    """How many more requests may be in progress."""


class _SdkVerifier:
    """A Verifier in the form that the SDK takes."""

    def __init__(self, verifier: Verifier, report: Callable[[str], None]) -> None:
        self._verifier = verifier
        self._report = report

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            claims = self._verifier.claims(token)
        except TokenError as error:
            self._report(f"a token was refused: {error}")
            return None
        # The token itself goes no further, so that nothing can log it.
        return AccessToken(token="", client_id=claims["sub"], scopes=[], subject=claims["sub"], claims=claims)


def application(
    requesters: Requesters,
    verifier: Verifier,
    capacity: Capacity,
    hosts: Sequence[str],
    tables: int,
    report: Callable[[str], None],
) -> Starlette:
    """`hosts` are the names under which clients reach the service, besides the loopback's and the audience's."""
    tools = MCPServer(
        "sqlpolicy",
        instructions=mcp_server.instructions(
            requesters.dialect, confines=requesters.runs_queries and requesters.has_rows
        ),
        version=__version__,
        log_level=None,
        token_verifier=_SdkVerifier(verifier, report),
        auth=_auth_settings(verifier),
        subscriptions=False,  # A subscription would keep its place in the queue for ever.
    )
    mcp_server.add_checking_tools(tools, mcp_server.Runner(requester_of, report, Turns(_CHECKS_AT_ONCE).take), tables)
    if requesters.runs_queries:
        mcp_server.add_query_tool(tools, mcp_server.Runner(requester_of, report, Turns(capacity.connections).take))
    app = tools.streamable_http_app(
        streamable_http_path=PATH,
        stateless_http=True,
        json_response=True,
        max_request_body_size=MOST_REQUEST_BYTES,
        transport_security=_known_hosts([*_LOOPBACK, *hosts, *filter(None, [_host_of(verifier.audience)])]),
    )
    # The last middleware is the innermost, so this one runs after the SDK has verified the token.
    app.user_middleware.append(Middleware(Admission, requesters, capacity.connections + capacity.queue, report))
    return app


def _auth_settings(verifier: Verifier) -> AuthSettings:
    """If the issuer and the audience are URLs, the SDK tells clients where to sign in. Otherwise it uses neither."""
    is_published = _host_of(verifier.issuer) and _host_of(verifier.audience)
    try:
        return AuthSettings.model_validate(
            {
                "issuer_url": verifier.issuer if is_published else "http://localhost",
                "resource_server_url": verifier.audience if is_published else None,
                "validate_token_resource": False,  # The verifier checks the audience.
            }
        )
    except ValueError:
        raise SqlPolicyError("the issuer or the audience starts like a URL, and is not a valid one") from None


def _host_of(text: str) -> str:
    """The host of an HTTP URL, or "" for any other text."""
    try:
        url = urlsplit(text)
    except ValueError:
        return ""
    return _in_url(url.hostname or "") if url.scheme in ("http", "https") else ""


def _in_url(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host


def _known_hosts(hosts: Sequence[str]) -> TransportSecuritySettings:
    """Refuse any other Host or Origin, as a web page would send after DNS rebinding."""
    with_ports = [name for host in map(_in_url, hosts) for name in (host, f"{host}:*")]
    origins = [f"{scheme}://{name}" for scheme in ("http", "https") for name in with_ports]
    return TransportSecuritySettings(allowed_hosts=with_ports, allowed_origins=origins)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        raise SqlPolicyError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: Starlette, listener: socket.socket, capacity: Capacity, report: Callable[[str], None]) -> None:
    """Serve until a signal ends the process. Requests are not logged, as a client may put a token in a URL."""
    host, port = listener.getsockname()[:2]
    if not ip_address(host).is_loopback:
        report("tokens and rows travel unencrypted, so put a proxy with TLS in front of this address")
    logging.basicConfig(level=logging.WARNING, handlers=[_ReportHandler(report)])
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )

    async def run() -> None:
        threads = capacity.connections + _CHECKS_AT_ONCE + _THREADS_FOR_ADMISSION
        anyio.to_thread.current_default_thread_limiter().total_tokens = threads
        report(f"serving http://{_in_url(host)}:{port}{PATH}")
        await uvicorn.Server(config).serve([listener])

    asyncio.run(run())


class _ReportHandler(logging.Handler):
    """Passes on the libraries' warnings, each as one line."""

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__()
        self._report = report

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "psycopg.pool" and record.getMessage().startswith("discarding closed connection"):
            return  # That is routine: `Pool` closes a connection that it cannot make as good as new.
        cause = f" ({record.exc_info[0].__name__})" if record.exc_info and record.exc_info[0] else ""
        self._report(" ".join(record.getMessage().split()) + cause)
