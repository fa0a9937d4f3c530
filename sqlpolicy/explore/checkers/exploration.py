"""Explores an access checker from start to finish, or replays a regression file against it."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from sqlpolicy.analysis.engines import dialect_named
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore import running, summary
from sqlpolicy.explore.checkers import dialects, regressions, targets
from sqlpolicy.explore.checkers.archetypes import KIND
from sqlpolicy.explore.checkers.components import checker_components, starting_codex
from sqlpolicy.explore.checkers.engines import engine_at
from sqlpolicy.explore.checkers.row_security import RowSecurity
from sqlpolicy.explore.checkers.rows import RowsTarget, with_loosening
from sqlpolicy.explore.checkers.samples import Gathered, Sample, gather, gather_with
from sqlpolicy.explore.checkers.server import Server, server_at
from sqlpolicy.explore.checkers.targets import Target
from sqlpolicy.explore.codex import Codex, Entry
from sqlpolicy.explore.loop import DISCARDED, RIGHT, Explorer
from sqlpolicy.explore.options import OTHER_DIALECTS, REPLAY, CheckerOptions, Console
from sqlpolicy.explore.process import Process
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.selection import select
from sqlpolicy.policy.rows.context_values import given_context
from sqlpolicy.text import read_text
from sqlpolicy.wording import join_words, with_count

_DEFAULT_TIMEOUT = 5


class _Setup(NamedTuple):
    target: Target
    gathered: Gathered
    server: Server | None = None
    """The PostgreSQL that checks that a rewrite kept the meaning."""


def explore_checker(options: CheckerOptions, load_project: Callable[[], Project], console: Console) -> int:
    """Print the report and return the exit status. The project is not loaded to replay a regression file."""
    search = options.search
    _reject_conflicts(options)
    running.check_output_files(search, options.db, [options.regressions], queries=options.paths)
    with ExitStack() as stack:
        process = None
        if options.target is not None and options.target != targets.SQLPOLICY:
            process = stack.enter_context(closing(Process(options.target, search.timeout or _DEFAULT_TIMEOUT)))
        if search.replay and _is_regression_file(search.replay):
            return _replay_regressions(search.replay, process, options, console)
        entries = running.load_entries(search, KIND)
        if options.regressions and options.regressions.exists():
            regressions.read(options.regressions)  # A malformed file is reported before the run.
        return _search(_set_up(load_project(), process, options, stack), entries, options, console)


def _reject_conflicts(options: CheckerOptions) -> None:
    if options.context and not options.rows:
        raise SqlPolicyError("--context needs --rows")
    if options.rows and not options.db:
        raise SqlPolicyError("--rows needs --db postgresql://USER@HOST/DATABASE, whose row security is the judge")
    if options.rows and options.regressions:
        raise SqlPolicyError("a regression file holds no rows; with --rows, use --codex, and --replay that file")


def _is_regression_file(path: Path) -> bool:
    """A regression file is JSON or empty. Any other file is taken for a codex."""
    return read_text(path).lstrip()[:1] in ("{", "[", "")


def _plain_target(dialect: str, process: Process | None) -> Target:
    if process:
        return targets.process_target(process)
    if dialect == "postgres":
        return targets.sqlpolicy_target()
    return Target(targets.SQLPOLICY, partial(dialects.sqlpolicy_allows, dialect_named(dialect)))


def _set_up(project: Project, process: Process | None, options: CheckerOptions, stack: ExitStack) -> _Setup:
    """Open the judge that the options and the policy's dialect call for, and gather the samples."""
    search = options.search
    roles = project.policies[0].checker.roles
    dialect = roles.catalog.dialect
    if options.rows and not dialect.is_postgres:
        raise SqlPolicyError("--rows is judged by PostgreSQL's row security, and the policy has another dialect")
    if not dialect.is_postgres and dialect.name not in OTHER_DIALECTS:
        listed = join_words(["postgres", *OTHER_DIALECTS])
        raise SqlPolicyError(f"no engine here can judge the policy's dialect; those that can be explored are {listed}")
    selection = select(project, options.paths, search.roles)
    gather_prepared = partial(gather_with, project, selection.jobs, most=search.max_samples, seed=search.seed)
    server = stack.enter_context(server_at(options.db)) if options.db and dialect.is_postgres else None
    if options.rows and server:
        judge = stack.enter_context(closing(RowSecurity(server, search.seed)))
        # The roles may use different names, so only a missing value is an error, and each role reports its own.
        context = given_context(options.context, [name for name, _ in options.context])
        rows_target = RowsTarget(options.rows, judge, context, process)
        setup = _Setup(rows_target, gather_prepared(rows_target.prepare))
    elif not dialect.is_postgres:
        dialect_target = dialects.DialectTarget(stack.enter_context(engine_at(dialect, options.db)), process)
        setup = _Setup(dialect_target, gather_prepared(dialect_target.prepare))
        dialect_target.choose_rules(sample.case for sample in setup.gathered.samples)
    else:
        writes = not process  # Another target is told only what may be read.
        gathered = gather(project, selection.jobs, server, writes=writes, most=search.max_samples, seed=search.seed)
        setup = _Setup(_plain_target("postgres", process), gathered, server)
    setup.gathered.skipped += [(path, "no role covers it") for path in selection.uncovered]
    if not setup.gathered.samples:
        _raise_for_no_samples(setup.gathered.skipped)
    return setup


def _raise_for_no_samples(skipped: list[tuple[str, str]]) -> NoReturn:
    reasons = running.describe_skipped(skipped)
    raise SqlPolicyError(f"there is no query to start from; list some under `queries` in the policy{reasons}")


def _search(setup: _Setup, entries: list[Entry], options: CheckerOptions, console: Console) -> int:
    search = options.search
    target, gathered, server = setup
    hints = starting_codex() if target.process and not options.rows else []
    components = checker_components(target, server, REPLAY if search.replay else options.strategy, search.seed, hints)
    if options.rows and not search.replay:
        components = with_loosening(components, options.rows)
    explorer = Explorer(components, Codex(entries, target.name), running.make_plan(search))
    run = running.run_explorer(explorer, gathered.samples, search.codex)

    for sample, outcome in run.wrong:
        if outcome == DISCARDED:
            cause = target.details.get(sample.case, "sqlpolicy is stricter than the engine on purpose")
            gathered.skipped.append((sample.origin, f"it cannot be judged: {cause}"))
    run.wrong = [(sample, outcome) for sample, outcome in run.wrong if outcome != DISCARDED]
    if not (run.subjects or run.wrong or run.stopped):
        _raise_for_no_samples(gathered.skipped)
    wrong = [_failure_record(sample, failure, target) for sample, failure in run.wrong]
    if options.regressions:
        failures = ({"archetype": entry.id, **entry.example} for entry in run.failures)
        regressions.add(options.regressions, [*wrong, *failures])
    report = summary.report(run, target.name, wrong, gathered.skipped)
    report |= {"seed": search.seed, "target_calls": target.calls}
    lines = list(summary.lines(report))
    if isinstance(target, RowsTarget):
        report |= target.counts
        lines.append(target.describe_counts())
    console.report(report, lines)
    if run.stopped:
        return running.EXIT_INTERRUPTED
    return 1 if run.failures or wrong else 0


def _failure_record(sample: Sample, failure: str, target: Target) -> dict[str, Any]:
    """Describe a sample that the target fails without any perturbation."""
    record = {"failure": failure, **target.record(sample.case), "origin": sample.origin, "role": sample.role}
    if sample.case in target.details:
        record["detail"] = target.details[sample.case]
    return record


def _replay_regressions(path: Path, process: Process | None, options: CheckerOptions, console: Console) -> int:
    if options.search.codex or options.regressions or options.db or options.paths:
        raise SqlPolicyError("a regression file is replayed as it is, without --codex, --regressions, --db or a PATH")
    cases = regressions.read(path)
    if not cases:
        raise SqlPolicyError(f"{path}: the file holds no case, so there is nothing to replay")
    failures: list[dict[str, Any]] = []
    lines = []
    for place, fields, case, expected in cases:
        target = _plain_target(fields.get("dialect", "postgres"), process)
        outcome = target.compare(case, expected)
        if outcome.kind not in (RIGHT, DISCARDED):
            failures.append(fields | {"failure": outcome.kind, "detail": outcome.detail, "place": place})
            lines.append(f"{place}: {outcome.kind}: {outcome.detail or case.sql}")
    lines.append(f"{target.name} fails {len(failures):,} of {with_count(len(cases), 'case')}.")
    console.report({"target": target.name, "replayed": len(cases), "failures": failures}, lines)
    return 1 if failures else 0
