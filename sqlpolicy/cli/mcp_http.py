"""The options of `sqlpolicy mcp --http`, and the service that they describe."""

import argparse
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlpolicy.cli import guard_options
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard.guard import Guard

if TYPE_CHECKING:
    from sqlpolicy.guard.drivers.pool import Pool
    from sqlpolicy.guard.drivers.workers import Workers
    from sqlpolicy.guard.service.requesters import Requesters
    from sqlpolicy.guard.service.tokens import Verifier

SECRET = "SQLPOLICY_TOKEN_SECRET"
_DEFAULTS = {
    "host": "127.0.0.1",
    "port": 8000,
    "allow_host": [],
    "token_key": None,
    "token_secret_env": None,
    "audience": None,
    "issuer": None,
    "role_claim": "role",
    "one_role": False,
    "claim": [],
    "connections": 10,
    "queue": 100,
    "query_memory": 1024,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "serving many callers", "With --http, --role lists the roles that tokens may name."
    )
    add = group.add_argument
    add("--http", action="store_true", help="take the role and the context from each request's bearer token")
    add("--host", metavar="ADDRESS", help="to listen on (default: %(default)s)")
    add("--port", type=_port, metavar="N", help="0 takes a free one (default: %(default)s)")
    add("--allow-host", action="append", metavar="NAME", help="a name by which clients reach it; may be repeated")
    keys = group.add_mutually_exclusive_group()
    keys.add_argument("--token-key", metavar="FILE", help="the issuer's public key, in PEM or as a JWKS")
    keys.add_argument(
        "--token-secret-env", metavar="NAME", help=f"the variable with an HS256 secret (default: {SECRET})"
    )
    add("--audience", metavar="TEXT", help="what a token must have in `aud`")
    add("--issuer", metavar="TEXT", help="what a token must have in `iss`")
    add("--role-claim", metavar="CLAIM", help="the claim with a role or a list of roles (default: %(default)s)")
    add("--one-role", action="store_true", help="refuse a token that names several of the served roles")
    add("--claim", type=_claim, action="append", metavar="NAME=CLAIM", help="the claim for :NAME (default: NAME)")
    add("--connections", type=guard_options.whole_number(1), metavar="N", help="queries at once (default: %(default)s)")
    add(
        "--queue", type=guard_options.whole_number(0), metavar="N", help="requests that may wait (default: %(default)s)"
    )
    add(
        "--query-memory",
        type=guard_options.whole_number(1),
        metavar="MIB",
        help="for one query on SQLite or DuckDB (default: %(default)s)",
    )
    parser.set_defaults(**_DEFAULTS)


def _port(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 5 and int(text) <= 65535):
        raise argparse.ArgumentTypeError("give a number from 0 to 65535")
    return int(text)


def _claim(text: str) -> tuple[str, str]:
    name, _, claim = text.partition("=")
    if not (name.isidentifier() and claim):
        raise argparse.ArgumentTypeError("write NAME=CLAIM, such as user_id=sub")
    return name, claim


def refuse_options(arguments: argparse.Namespace) -> None:
    """Without --http no token is checked, so an option that suggests otherwise is an error."""
    for name, default in _DEFAULTS.items():
        if getattr(arguments, name) != default:
            raise SqlPolicyError(f"--{name.replace('_', '-')} needs --http")


def serve(arguments: argparse.Namespace, report: Callable[[str], None]) -> None:
    from sqlpolicy.guard.drivers.pool import Pool
    from sqlpolicy.guard.drivers.workers import Workers
    from sqlpolicy.guard.service import http

    if arguments.context:
        raise SqlPolicyError("with --http the context comes from each token, so use --claim and not --context")
    if not arguments.host:
        raise SqlPolicyError("--host is empty; for every address, give 0.0.0.0")
    verifier = _verifier(arguments, report)
    capacity = http.Capacity(arguments.connections, arguments.queue)
    with closing(Pool(capacity.connections)) as pool, closing(Workers(arguments.query_memory * 2**20)) as workers:
        requesters = _requesters(arguments, pool, workers, report)
        hosts = [arguments.host, *arguments.allow_host]
        app = http.application(requesters, verifier, capacity, hosts, arguments.tables, report)
        with http.listen(arguments.host, arguments.port) as listener:
            http.serve(app, listener, capacity, report)


def _verifier(arguments: argparse.Namespace, report: Callable[[str], None]) -> "Verifier":
    from sqlpolicy.guard.service.token_keys import KeyFile, SharedSecret
    from sqlpolicy.guard.service.tokens import Verifier

    if arguments.token_key is not None:
        if "://" in arguments.token_key:
            raise SqlPolicyError("--token-key takes a file, so download the keys first")
        keys = KeyFile(Path(arguments.token_key), report).keys
    elif secret := guard_options.key(arguments.token_secret_env, SECRET, "the secret for tokens"):
        keys = SharedSecret(secret).keys
    else:
        raise SqlPolicyError(f"--http needs a key for tokens: give a public key with --token-key, or set {SECRET}")
    if not (arguments.audience and arguments.issuer):
        raise SqlPolicyError("--http needs --audience and --issuer, so that it takes no token for another service")
    return Verifier(keys, arguments.audience, arguments.issuer)


def _requesters(
    arguments: argparse.Namespace, pool: "Pool", workers: "Workers", report: Callable[[str], None]
) -> "Requesters":
    from sqlpolicy.guard import cautions
    from sqlpolicy.guard.audit import Audit
    from sqlpolicy.guard.database import GuardedDatabase
    from sqlpolicy.guard.execution import Bounds
    from sqlpolicy.guard.service.requesters import ClaimNames, Requesters
    from sqlpolicy.guard.service.shared_database import SharedDatabase

    def new_database(guard: Guard) -> GuardedDatabase:
        bounds = Bounds(arguments.timeout, arguments.max_rows, arguments.max_bytes)
        database = SharedDatabase(guard, arguments.db, bounds, pool, workers)
        for caution in cautions.about_database(database):
            report(f"role {' and '.join(guard._caller.names)}: {caution}")
        return database

    claim_names = ClaimNames(arguments.role_claim, dict(arguments.claim), arguments.one_role)
    if len(claim_names.context) < len(arguments.claim):
        raise SqlPolicyError("--claim gives a name twice")
    policy = guard_options.policy(arguments)
    if arguments.audit is not None:
        Audit(arguments.audit)  # A log that cannot be written is an error now, and not at the first request.
    new_guard = partial(Guard, policy, audit=arguments.audit, embed=guard_options.embedder(arguments))
    requesters = Requesters(
        policy, arguments.role, claim_names, new_guard, None if arguments.db is None else new_database
    )
    requesters.prepare(report, needs_every_role=bool(arguments.role))
    return requesters
