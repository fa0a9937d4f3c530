"""Parses the command line, and turns every failure into a message and an exit code."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from sqlpolicy import __version__
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.wording import escape_workflow_commands, printable, without_passwords

_COMMANDS = {
    "lint": "check SQL files against the policy",
    "init": "write a policy from a database's grants, or from a repository",
    "coverage": "show how much of the SQL gets a verdict, and which files no role covers",
    "diff": "show who gains and loses access against a git ref or another policy",
    "export": "print the roles and GRANTs that enforce the policy",
    "drift": "compare the policy with a database or the migrations, and print the script that closes the gap",
    "explain": "show what a statement needs, and which line of the policy gives it",
    "who": "show who can reach a table or column, and which queries use it",
    "lineage": "show where the values of a table or column come from, and where they go",
    "suggest": "print the least grants that the queries need, and those that none uses",
    "matrix": "write an HTML page of roles against tables",
    "schema": "print the DDL of what a role may read, for a prompt",
    "ask": "have a model write the SQL for a question, within what a role may read",
    "mcp": "serve the guard to an MCP client on standard input and output, or to many over HTTP",
    "lsp": "serve diagnostics, completion and fixes to an editor, on standard input and output",
    "explore": "search for the blind spots of a SQL checker, or of a text-to-SQL model",
    "rules": "explain the rules that findings name",
}
"""Each is a module of this package with `configure` and `run`. Only the one that is asked for is imported."""


def start() -> int:
    """Run as the process's entry point. Unlike `main`, this tunes the interpreter, which a library must not do."""
    # Most objects live until the process ends, and few of the others are in cycles, so collections can be rare.
    gc.set_threshold(200_000, 50, 1000)
    codes: list[int] = []
    atexit.register(_exit_at_once, codes)  # The first handler to be registered is the last to run.
    codes.append(main())
    return codes[0]


def _exit_at_once(codes: list[int]) -> None:
    """If the command has returned its exit code, end the process without freeing its objects one by one.

    That saves a tenth of a short run on a large schema. A failure to flush is ignored: `main` has flushed the output
    already, unless it is returning an error.
    """
    if codes:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(codes[0])


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal shows its own encoding. A file or a pipe gets UTF-8, as every file that is written does.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        code = _run(argv)
        sys.stdout.flush()
        return code
    except _UsageError as error:
        argparse.ArgumentParser.error(error.parser, _without_secrets(str(error), argv))
    except SqlPolicyError as error:
        return _fail(_without_secrets(str(error), argv))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes standard output again as it exits, which would report the broken pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except OSError as error:
        return _fail(_without_secrets(f"{error.filename}: {error.strerror}" if error.filename else str(error), argv))
    except Exception as error:
        if os.environ.get("SQLPOLICY_DEBUG"):
            raise
        return _fail(f"internal fault ({type(error).__name__}); set SQLPOLICY_DEBUG=1 for the details, and report them")


def _fail(message: str) -> int:
    sys.stderr.writelines(escape_workflow_commands(f"sqlpolicy: {printable(line)}\n") for line in message.split("\n"))
    return 2


def _without_secrets(message: str, argv: Sequence[str]) -> str:
    """Hide what the message repeats of an address, whether that came from the command line or from a file."""
    from sqlpolicy.addresses import without_arguments

    return "\n".join(map(without_passwords, without_arguments(message, argv).split("\n")))


class _UsageError(Exception):
    """A mistake in the command line, with the parser whose usage is to be shown."""

    def __init__(self, parser: argparse.ArgumentParser, message: str) -> None:
        super().__init__(message)
        self.parser = parser


class _Parser(argparse.ArgumentParser):
    """An argument parser that leaves its errors to `main`, which takes any password out of them."""

    def error(self, message: str) -> NoReturn:
        raise _UsageError(self, message)


def _run(argv: list[str]) -> int:
    parser = _Parser(prog="sqlpolicy", description="Check SQL against role grants, with no database.")
    parser.add_argument("--version", action="version", version=f"sqlpolicy {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command_parser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if argv[:1] == [name]:
            command = import_module(f"sqlpolicy.cli.{name}")
            command.configure(command_parser)
            return int(command.run(_parse(command_parser, argv[1:])))
    parser.parse_args(argv)
    return 2


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    # Intermixed parsing lets paths follow options, but it does not support `--`.
    arguments, unknown = parser.parse_known_args(argv) if "--" in argv else parser.parse_known_intermixed_args(argv)
    if unknown:
        from sqlpolicy.addresses import option_names

        parser.error(f"unrecognized arguments: {option_names(unknown)}")
    return arguments
