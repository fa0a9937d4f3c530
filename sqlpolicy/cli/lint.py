"""`sqlpolicy lint`."""

import argparse
import sys
from importlib import import_module

from sqlpolicy.lint import run as linter
from sqlpolicy.lint.project import find_project
from sqlpolicy.lint.selection import select
from sqlpolicy.rules import RULES
from sqlpolicy.text import printable

FORMATS = ("text", "json")
"""Each is a module of `sqlpolicy.report`."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files or folders, or - for standard input (default: the whole project)",
    )
    add("--policy", metavar="FILE", help="default: sqlpolicy.yaml here or above, or else each policies/*.yaml")
    add(
        "--role",
        metavar="NAME",
        action="append",
        default=[],
        help="check as this role, whatever `queries` says; may be repeated",
    )
    add("--format", choices=FORMATS, default="text")
    parser.epilog = "\n".join(
        (
            "exit status: 0 when clean, 1 when errors were found, 2 when the check could not be made\n",
            "rules:",
            *(f"  {rule.id:<19} {rule.summary}" for rule in RULES.values()),
        )
    )


def run(arguments: argparse.Namespace) -> int:
    project = find_project(arguments.policy)
    selection = select(project, arguments.paths, arguments.role)
    sys.stderr.writelines(f"sqlpolicy: note: {printable(note)}\n" for note in selection.notes)
    results = linter.run(project, selection)
    import_module(f"sqlpolicy.report.{arguments.format}").write(results, sys.stdout)
    return int(results.summary()["errors"] > 0)
