"""What the two kinds of `explore` share: the plan, the progress bar and the report."""

import argparse
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlpolicy.cli import common
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore import codex_file, summary
from sqlpolicy.explore.codex import Entry
from sqlpolicy.explore.loop import Explorer, P, Plan, Run, S
from sqlpolicy.lint.progress import new_bar

INTERRUPTED = "it was interrupted"


def plan(arguments: argparse.Namespace) -> Plan:
    rounds = arguments.rounds or (None if arguments.budget or arguments.replay else 3)
    return Plan(arguments.seed, arguments.budget, rounds, arguments.hypotheses, arguments.retrieve)


def known(arguments: argparse.Namespace, kind: str) -> list[Entry]:
    if not arguments.replay:
        return codex_file.load(arguments.codex) if arguments.codex else []
    if arguments.codex:
        raise SqlPolicyError("--replay learns nothing, so it does not go with --codex")
    entries = codex_file.load(arguments.replay)
    if not any(each.kind == kind for each in entries):
        cause = f"the codex has no entry about a {kind}" if arguments.replay.exists() else "no such file"
        raise SqlPolicyError(f"{arguments.replay}: {cause}")
    return entries


def reasons(skipped: Sequence[tuple[str, str]]) -> str:
    """Lines for the error when all is left out."""
    return "".join(f"\n{n:,} left out, as {why}" for why, n in Counter(why for _, why in skipped).items())


def explored(explorer: Explorer[S, P], samples: Sequence[S], arguments: argparse.Namespace) -> Run[S]:
    """What was learned is kept, however the run ends."""
    own, run = explorer.plan, explorer.run
    bar = new_bar("Starting", len(samples), unit="sample") if sys.stderr.isatty() else None

    def watch(_: Run[S]) -> None:
        assert bar is not None
        if not run.attempts:
            bar.update()
            return
        if bar.unit != "attempt":
            bar.unit, bar.desc = "attempt", "Exploring"
            bar.reset(own.budget or (own.rounds and own.rounds * own.hypotheses * len(run.subjects)) or float("inf"))
        bar.set_postfix_str(f"{len(run.codex.found)} found", refresh=False)
        bar.update(run.attempts - bar.n)

    if bar is not None:
        explorer.watch = watch
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        explorer.explore(samples)
    except KeyboardInterrupt:
        run.stopped = INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, usual)
        if bar is not None:
            bar.close()
        if arguments.codex:
            codex_file.save(arguments.codex, run.codex.entries.values())
    return run


def show(report: dict[str, Any], arguments: argparse.Namespace) -> None:
    if arguments.format == "json":
        common.show_json(**report)
    else:
        common.show(summary.lines(report))
