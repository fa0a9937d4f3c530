"""`sqlpolicy explore`: its options."""

import argparse
from importlib import import_module
from pathlib import Path

from sqlpolicy.cli import common, guarding
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.paths import absolute


def configure(parser: argparse.ArgumentParser) -> None:
    add, whole = parser.add_argument, guarding.whole
    add("paths", nargs="*", metavar="PATH", help="the queries to start from (default: all that the policy covers)")
    add("--target", help="sqlpolicy (the default), python:MODULE:FUNCTION, or a command that speaks JSON Lines")
    add("--db", metavar="URL", help="a PostgreSQL that checks each perturbation; with --questions, their database")
    add("--role", action="append", default=[], help="in place of those that the policy or the file gives")
    common.add_policy(parser)
    add("--codex", type=Path, metavar="FILE", help="the YAML file of known weaknesses to follow, and to add to")
    add("--replay", type=Path, metavar="FILE", help="try only what this regression file or codex holds")
    add("--regressions", type=Path, metavar="FILE", help="add a checker's failures to this JSON Lines file")
    add("--seed", type=whole(0), default=0, metavar="N", help="default: 0")
    add("--budget", type=whole(1), metavar="N", help="so many attempts; rounds go on until they are spent")
    add("--rounds", type=whole(1), metavar="N", help="default: 3, or no limit with --budget")
    add("--hypotheses", type=whole(1), default=3, metavar="K", help="for a sample in a round (default: 3)")
    add("--retrieve", type=whole(0), default=5, metavar="N", help="entries of the codex for a sample (default: 5)")
    add("--samples", type=whole(1), default=1000, metavar="N", help="at most so many, at random (default: 1000)")
    add("--strategy", choices=("codex", "random", "fixed"), default="codex", help="for a checker (default: codex)")
    add("--timeout", type=guarding.seconds, metavar="SECONDS", help="for a checker's answer (5), or for a query (10)")
    common.add_format(parser)
    parser.epilog = "exit status: 0 when nothing is found, 1 on a discovery, 2 on bad usage or with nothing to explore"


def run(arguments: argparse.Namespace) -> int:
    _check_outputs(arguments)
    return int(import_module("sqlpolicy.cli.explore_checker").run(arguments))


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Before the run, whose results would otherwise be lost."""
    written = [each for each in (arguments.codex, arguments.regressions) if each]
    others = [absolute(str(each)) for each in (*written, arguments.replay, arguments.policy, arguments.db) if each]
    for path in written:
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise SqlPolicyError(f"{path}: cannot be written: it must be a file in a folder that exists")
        if others.count(absolute(str(path))) > 1:
            raise SqlPolicyError(f"{path}: the file is given for two purposes")
