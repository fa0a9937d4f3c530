"""The steps that both kinds of exploration share: checking the files, loading the codex and running the loop."""

import signal
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore import codex_file
from sqlpolicy.explore.codex import Entry
from sqlpolicy.explore.loop import Explorer, Plan, ProbeT, Run, SampleT
from sqlpolicy.explore.options import SearchOptions
from sqlpolicy.lint.overwriting import QUERY, project_at_risk, refuse_overwrites
from sqlpolicy.lint.progress import new_bar
from sqlpolicy.paths import absolute

INTERRUPTED = "it was interrupted"
EXIT_INTERRUPTED = 130
_DEFAULT_ROUNDS = 3


def check_output_files(
    search: SearchOptions,
    db: str | None,
    outputs: Iterable[Path | None],
    questions: Path | None = None,
    queries: Iterable[str] = (),
) -> None:
    """Raise if the codex or another output cannot be written. Finding out after the run would lose its results."""
    output_paths = [path for path in (search.codex, *outputs) if path]
    inputs = (search.replay, search.policy, questions, (db or "").removeprefix("sqlite:///"))
    all_paths = [absolute(str(path)) for path in (*output_paths, *inputs) if path]
    for path in output_paths:
        if path.is_dir():
            raise SqlPolicyError(f"{path}: cannot be written: it is a folder")
        if all_paths.count(absolute(str(path))) > 1:
            raise SqlPolicyError(f"{path}: the file is given for two purposes")
        try:
            if path.is_file() and _is_sqlite_database(path):
                raise SqlPolicyError(f"{path}: it is a database, and is not overwritten")
            if path.is_file() or not path.exists():
                NamedTemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise SqlPolicyError(f"{path}: cannot be written: {error.strerror}") from None
    named_inputs = {absolute(str(path)): "a file that this run reads" for path in inputs if path}
    named_inputs |= dict.fromkeys(map(absolute, queries), QUERY)
    refuse_overwrites(output_paths, project_at_risk(output_paths, search.policy), named_inputs)


def _is_sqlite_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def make_plan(search: SearchOptions) -> Plan:
    rounds = search.rounds
    if not (rounds or search.budget or search.replay):
        rounds = _DEFAULT_ROUNDS
    return Plan(search.seed, search.budget, rounds, search.hypotheses, search.retrieved)


def load_entries(search: SearchOptions, kind: str) -> list[Entry]:
    """Return the entries of the codex to start from. A codex to replay must have one about this kind of target."""
    if not search.replay:
        return codex_file.load(search.codex) if search.codex else []
    if search.codex:
        raise SqlPolicyError("--replay learns nothing, so it does not go with --codex")
    entries = codex_file.load(search.replay)
    if not any(entry.kind == kind for entry in entries):
        cause = f"the codex has no entry about a {kind}" if search.replay.exists() else "no such file"
        raise SqlPolicyError(f"{search.replay}: {cause}")
    return entries


def describe_skipped(skipped: Sequence[tuple[str, str]]) -> str:
    """Return a line for each reason, to end the error that is raised when every sample is left out."""
    counts = Counter(reason for _, reason in skipped)
    return "".join(f"\n{count:,} left out, as {reason}" for reason, count in counts.items())


def run_explorer(
    explorer: Explorer[SampleT, ProbeT], samples: Sequence[SampleT], codex_path: Path | None = None
) -> Run[SampleT]:
    """Run the loop, with a progress bar on a terminal. The codex is saved however the run ends."""
    run = explorer.run
    bar = new_bar("Starting", len(samples), unit="sample") if sys.stderr.isatty() else None
    if bar is not None:
        explorer.on_progress = lambda: _update_bar(bar, explorer.plan, run)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        explorer.explore(samples)
    except KeyboardInterrupt:
        run.stopped = INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        if bar is not None:
            bar.close()
        if codex_path:
            codex_file.save(codex_path, run.codex.entries.values())
    return run


def _update_bar(bar: Any, plan: Plan, run: Run[Any]) -> None:
    """The bar counts samples while they are checked unchanged, and attempts after that."""
    if not run.attempts:
        bar.update()
        return
    if bar.unit != "attempt":
        bar.unit = "attempt"
        bar.desc = "Exploring"
        bar.reset(_most_attempts(plan, len(run.subjects)))
    bar.set_postfix_str(f"{len(run.codex.found)} found", refresh=False)
    bar.update(run.attempts - bar.n)


def _most_attempts(plan: Plan, subjects: int) -> float:
    if plan.budget:
        return plan.budget
    if plan.rounds:
        return plan.rounds * plan.hypotheses * subjects
    return float("inf")
