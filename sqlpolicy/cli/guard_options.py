"""The options that `ask`, `mcp`, `schema` and `explore` share, and the guard, database and endpoint that they name."""

import argparse
import os
from collections.abc import Callable
from math import isfinite
from typing import TYPE_CHECKING

from sqlpolicy.cli import common
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard.drivers.base import MAX_BYTES
from sqlpolicy.guard.embeddings import Embedder
from sqlpolicy.guard.guard import TABLES, Guard, read_only_policy
from sqlpolicy.policy.policy import Policy
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.rows.context_values import given_context

if TYPE_CHECKING:
    from sqlpolicy.guard.database import GuardedDatabase
    from sqlpolicy.guard.endpoint import Endpoint

KEY = "SQLPOLICY_API_KEY"
EMBEDDINGS_KEY = "SQLPOLICY_EMBEDDINGS_KEY"


def whole_number(least: int) -> Callable[[str], int]:
    """Return an argument type for whole numbers from `least` up."""

    def read(text: str) -> int:
        if not (text.isascii() and text.isdecimal()) or not least <= int(text[:20]) < 2**31 - 1:
            raise argparse.ArgumentTypeError(f"give a whole number, {least} or more and under two billion")
        return int(text)

    return read


def seconds(text: str) -> float:
    """Parse a time limit, as an argument type."""
    try:
        value = float(text)
    except ValueError:
        value = 0
    if not isfinite(value) or not 0 < value <= 86400:
        raise argparse.ArgumentTypeError("give a number of seconds above 0, and at most 86400")
    return value


def add_guard(parser: argparse.ArgumentParser, *, requires_role: bool = True) -> None:
    add = parser.add_argument
    add("--role", action="append", required=requires_role, help="may be repeated, for a caller who holds several")
    add(
        "--tables",
        type=whole_number(1),
        default=TABLES,
        metavar="N",
        help=f"the most to show for a question (default: {TABLES})",
    )
    add("--embeddings", metavar="MODEL", help="also choose tables by meaning: a folder, or a model on Hugging Face")
    add("--embeddings-endpoint", metavar="URL", help="an OpenAI-compatible one that serves that model")
    add("--embeddings-key-env", metavar="NAME", help=f"the variable that holds its key (default: {EMBEDDINGS_KEY})")
    add("--no-cache", action="store_true", help="neither use nor store the schema's embeddings")
    common.add_policy(parser)


def add_database(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--db", metavar="URL", help="run what is allowed, read-only: postgresql://, mysql://, a SQLite or DuckDB file")
    add("--timeout", type=seconds, default=10, metavar="SECONDS", help="for one query (default: 10)")
    add("--max-rows", type=whole_number(1), default=100, metavar="N", help="of one result (default: 100)")
    add("--max-bytes", type=whole_number(1), default=MAX_BYTES, metavar="N", help="of one result (default: 16 MiB)")
    add("--audit", metavar="FILE", help="append each check to this .jsonl file, which lint can replay")


def add_endpoint(parser: "argparse._ActionsContainer") -> None:
    add = parser.add_argument
    add(
        "--endpoint",
        metavar="URL",
        help="an OpenAI-compatible one, such as http://localhost:8080/v1; or set SQLPOLICY_ENDPOINT",
    )
    add("--model", metavar="NAME", help="or set SQLPOLICY_MODEL")
    add("--key-env", metavar="NAME", help=f"the environment variable that holds its key (default: {KEY})")
    add("--key-header", metavar="NAME", help="send the key in this header, such as api-key (default: Authorization)")
    add("--model-timeout", type=seconds, default=120, metavar="SECONDS", help="for one reply (default: 120)")
    add("--max-tokens", type=whole_number(1), default=2048, metavar="N", help="of one reply (default: 2048)")


def policy_of(policy_file: PolicyFile, *, runs_queries: bool) -> Policy:
    policy = Policy(policy_file.checker, policy_file.options.lifted, policy_file.options.max_rows)
    return read_only_policy(policy) if runs_queries else policy


def policy(arguments: argparse.Namespace) -> Policy:
    """Return the policy that --policy names. Not every command has --db."""
    policy_file = common.one_policy(arguments).policies[0]
    common.note_gaps(policy_file.gaps)
    return policy_of(policy_file, runs_queries=bool(getattr(arguments, "db", None)))


def guard(arguments: argparse.Namespace) -> Guard:
    """Return the guard for --policy and --role. Not every command has --audit."""
    return Guard(policy(arguments), arguments.role, audit=getattr(arguments, "audit", None), embed=embedder(arguments))


def embedder(arguments: argparse.Namespace) -> Embedder | None:
    """Return the model that --embeddings names, or None without that option."""
    model, url = getattr(arguments, "embeddings", None), getattr(arguments, "embeddings_endpoint", None)
    if not model:
        if url:
            raise SqlPolicyError("name the endpoint's model with --embeddings")
        return None
    from sqlpolicy.guard.embedding_cache import open_cache
    from sqlpolicy.guard.endpoint import Endpoint
    from sqlpolicy.guard.local_model import LocalModel

    embed = (
        Endpoint(url, model, key=key(arguments.embeddings_key_env, EMBEDDINGS_KEY, "the key for embeddings")).embed
        if url
        else LocalModel(model)
    )
    return Embedder(embed, None if arguments.no_cache else open_cache(model))


def context(arguments: argparse.Namespace, guard: Guard) -> dict[str, object]:
    """Return the values of --context. A name that is missing or that the policy does not use is an error."""
    return guard._context.read(given_context(arguments.context, guard._context.known_names))


def database(arguments: argparse.Namespace, guard: Guard) -> "GuardedDatabase | None":
    """Connect to the database that --db names, or return None without that option."""
    if arguments.db is None:
        return None
    from sqlpolicy.guard import cautions
    from sqlpolicy.guard.database import GuardedDatabase

    guarded = GuardedDatabase(
        guard, arguments.db, timeout=arguments.timeout, max_rows=arguments.max_rows, max_bytes=arguments.max_bytes
    )
    for caution in (*cautions.about_database(guarded), *cautions.about_unconfined_tables(guard)):
        common.note(caution)
    return guarded


def key(variable: str | None, default: str = KEY, purpose: str = "the key") -> str:
    """Return the API key from the named environment variable, which must be set, or else from `default`."""
    if variable and not os.environ.get(variable):
        # The message leaves the name out, because it may be the key itself, given by mistake.
        raise SqlPolicyError(
            f"the environment variable that should hold {purpose} is not set; give its name, not the key"
        )
    return os.environ.get(variable or default, "")


def endpoint(arguments: argparse.Namespace, url: str | None = None) -> "Endpoint":
    """Return the endpoint that the options name. `url` takes the place of --endpoint."""
    from sqlpolicy.guard.endpoint import Endpoint

    url = url or arguments.endpoint or os.environ.get("SQLPOLICY_ENDPOINT")
    model = arguments.model or os.environ.get("SQLPOLICY_MODEL")
    if not url:
        raise SqlPolicyError("there is no default endpoint; give one with --endpoint, or set SQLPOLICY_ENDPOINT")
    if not model:
        raise SqlPolicyError("name the model with --model, or set SQLPOLICY_MODEL")
    return Endpoint(
        url,
        model,
        key=key(arguments.key_env),
        key_header=arguments.key_header,
        timeout=arguments.model_timeout,
        tokens=arguments.max_tokens,
    )
