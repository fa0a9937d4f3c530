"""`sqlpolicy explore`: its options."""

import argparse
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile

from sqlpolicy.cli import common, guarding
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.paths import absolute

_WRITTEN = ("codex", "regressions", "journal", "export_chat", "export_few_shot")
_FOR_CHECKERS = ("paths", "regressions", "strategy")
_FOR_MODELS = ("endpoint", "model", "helper_endpoint", "embedding_endpoint", "scope", "max_calls", *_WRITTEN[2:])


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
    _configure_models(parser.add_argument_group("for a text-to-SQL model"))
    parser.epilog = "exit status: 0 when nothing is found, 1 on a discovery, 2 on bad usage or with nothing to explore"


def _configure_models(group: "argparse._ArgumentGroup") -> None:
    add, whole = group.add_argument, guarding.whole
    add(
        "--questions",
        type=Path,
        metavar="FILE",
        help="JSON Lines of question, sql and role; or Spider's or BIRD's file",
    )
    guarding.add_endpoint(group)
    for name, purpose in (("helper", "proposes, checks and sums up"), ("embedding", "retrieves and merges entries")):
        add(f"--{name}-endpoint", metavar="URL", help=f"of a model that {purpose}")
        add(f"--{name}-model", metavar="NAME")
        add(f"--{name}-key-env", metavar="NAME", help=f"default: SQLPOLICY_{name.upper()}_KEY")
    scopes = ("question", "relevant-schema", "irrelevant-schema")
    add("--scope", action="append", choices=scopes, help="perturb only this; may be repeated")
    add("--show", choices=("granted", "all"), default="granted", help="the columns in the prompt (default: granted)")
    add("--jobs", type=whole(1), default=4, metavar="N", help="calls at a time, up to 8 (default: 4)")
    add("--max-calls", type=whole(1), metavar="N", help="to all the models together")
    add("--max-rows", type=whole(1), default=10_000, metavar="N", help="of one result (default: 10000)")
    add("--journal", type=Path, metavar="FILE", help="keep the replies here, even once the run is complete")
    add("--export-chat", type=Path, metavar="FILE", help="write the failures as JSON Lines for fine-tuning")
    add("--export-few-shot", type=Path, metavar="FILE", help="write an example of each archetype, for a prompt")


def run(arguments: argparse.Namespace) -> int:
    for name in _FOR_CHECKERS if arguments.questions else _FOR_MODELS:
        if getattr(arguments, name) not in (None, [], "codex"):
            option = "a PATH" if name == "paths" else f"--{name.replace('_', '-')}"
            raise SqlPolicyError(f"{option} {'does not go with' if arguments.questions else 'needs'} --questions")
    _check_outputs(arguments)
    return int(import_module(f"sqlpolicy.cli.explore_{'model' if arguments.questions else 'checker'}").run(arguments))


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Before the run, whose results would otherwise be lost."""
    written = [each for name in _WRITTEN if (each := getattr(arguments, name))]
    read = (arguments.replay, arguments.policy, arguments.questions, (arguments.db or "").removeprefix("sqlite:///"))
    others = [absolute(str(each)) for each in (*written, *read) if each]
    for path in written:
        if path.is_dir():
            raise SqlPolicyError(f"{path}: cannot be written: it is a folder")
        if others.count(absolute(str(path))) > 1:
            raise SqlPolicyError(f"{path}: the file is given for two purposes")
        try:
            if path.is_file():
                with path.open("rb") as old:
                    if old.read(16) == b"SQLite format 3\0":
                        raise SqlPolicyError(f"{path}: it is a database, and is not overwritten")
            if path.is_file() or not path.exists():
                NamedTemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise SqlPolicyError(f"{path}: cannot be written: {error.strerror}") from None
