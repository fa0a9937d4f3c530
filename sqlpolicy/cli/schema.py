"""`sqlpolicy schema`."""

import argparse
import sys

from sqlpolicy.cli import guarding
from sqlpolicy.text import inert


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--question", help="show only the tables that it is about")
    guarding.add_guard(parser)


def run(arguments: argparse.Namespace) -> int:
    sys.stdout.write(inert(guarding.guard(arguments).schema(arguments.question, tables=arguments.tables)))
    return 0
