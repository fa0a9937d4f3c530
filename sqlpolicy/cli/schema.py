"""`sqlpolicy schema`."""

import argparse
import sys

from sqlpolicy.agent.guard import TABLES, Guard
from sqlpolicy.cli import common
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.policy.policy import Policy
from sqlpolicy.text import inert


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--role", action="append", required=True, help="may be repeated, for a caller who holds several"
    )
    parser.add_argument("--question", help="show only the tables that it is about")
    parser.add_argument(
        "--tables", type=int, default=TABLES, metavar="N", help=f"how many of those (default: {TABLES})"
    )
    common.add_policy(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.tables < 1:
        raise SqlPolicyError("--tables must be 1 or more")
    found = common.one_policy(arguments).policies[0]
    common.note_gaps(found.gaps)
    guard = Guard(Policy(found.checker, found.options.lifted), arguments.role)
    sys.stdout.write(inert(guard.schema(arguments.question, tables=arguments.tables)))
    return 0
