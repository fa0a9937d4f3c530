"""One run of the linter: choose the files, check them, apply the baseline and write the reports."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from heapq import merge
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TextIO

from sqlpolicy import inputs, memo, rules
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.files import atomic_write
from sqlpolicy.lint import baseline, collector, not_checked, overwriting, trigger_findings, workers
from sqlpolicy.lint.baseline import Baseline
from sqlpolicy.lint.cache.base import NO_CACHE, Cache
from sqlpolicy.lint.checking import Linter
from sqlpolicy.lint.dbt.helpers import parsing_in_parallel
from sqlpolicy.lint.left_out import left_out
from sqlpolicy.lint.not_checked import FileFinding
from sqlpolicy.lint.progress import Progress
from sqlpolicy.lint.project import Project, default_policy_paths, find_policies, load_project
from sqlpolicy.lint.report import open_report
from sqlpolicy.lint.report.base import Format
from sqlpolicy.lint.results import FileResult, SchemaCheck, Summary
from sqlpolicy.lint.reviewing import Review, review_schemas
from sqlpolicy.lint.selection import STDIN, Job, Selection, select
from sqlpolicy.paths import absolute
from sqlpolicy.text import display_path
from sqlpolicy.wording import join_words, with_count

_UNCOVERED_HELP = "map its path to a role under `queries` in the policy, or pass --role"
_STRICTEST_FIRST = ("error", "warning", "off")


class Request(NamedTuple):
    """What to check and where to report it. The fields are the options of `sqlpolicy lint`."""

    paths: Sequence[str]
    policy: str | None
    roles: Sequence[str]
    guard: bool
    format: str
    report_files: Sequence[tuple[str, Path]]
    """The further reports to write, each as its format and its file."""
    baseline: str | None
    update_baseline: bool
    no_baseline: bool
    processes: int | None
    context: Sequence[tuple[str, str]] = ()
    """The names and values that --context gives for the guard."""
    use_cache: bool = False


def lint(request: Request, out: TextIO, note: Callable[[str], None]) -> Summary:
    """Run the linter, and write its report to `out`. `note` is called with each remark that is not a finding."""
    root, policy_paths = find_policies(request.policy)
    cache = _open_cache(root, policy_paths, request)
    with inputs.recorded(cache.recording), memo.using(cache.steps):
        with parsing_in_parallel(request.processes or workers.usable_cores()):
            project = cache.project(root, lambda: load_project(root, policy_paths))
        return _lint(project, cache, request, out, note)


def _open_cache(root: Path, policy_paths: list[Path], request: Request) -> Cache:
    if not request.use_cache:
        return NO_CACHE
    from sqlpolicy.lint.cache.run_cache import open_cache

    return open_cache(root, policy_paths, (tuple(request.roles), request.guard, tuple(request.context)))


def _lint(project: Project, cache: Cache, request: Request, out: TextIO, note: Callable[[str], None]) -> Summary:
    selection = select(project, request.paths, request.roles)
    if request.guard:
        selection.guard_all(_checked_context(project, selection, request.context))
    elif request.context:
        raise SqlPolicyError("--context needs --guard; in other SQL a bound parameter stands for a context value")
    # These steps are taken anew in every run, so what they read is no input of a stored result.
    with inputs.scope(None):
        baseline_path = absolute(request.baseline) if request.baseline else baseline.default_path(project)
        known, updated = _open_baselines(baseline_path, request)
        _refuse_overwrites(project, selection, request, baseline_path)
        unchecked = list(not_checked.findings(project, selection, request.paths, request.roles))
        passed_over = left_out(project, selection)
    file_findings = [
        *cache.value("policy findings", lambda: list(policy_findings(_for_checks(project)))),
        *unchecked,
    ]
    review = review_schemas(project.policies, selection.named if request.paths else None, cache)
    if not review.is_enough:
        _require_jobs(selection, file_findings)
    file_results = _file_results([*uncovered_findings(project, selection), *file_findings, *review.findings])
    checked = check_jobs(project, selection.jobs, request.processes or workers.usable_cores(), cache)
    results = trigger_findings.reported_once(merge(checked, file_results, key=attrgetter("path")))
    summary = Summary(
        ignored=review.suppressed,
        unchecked_files=len(passed_over.uncovered) + len(passed_over.unread),
        excluded_files=len(passed_over.excluded),
        schema=_schema_check(project, selection, review),
    )
    with ExitStack() as files:
        outputs = [(name, files.enter_context(atomic_write(path))) for name, path in request.report_files]
        reports = [open_report(name, stream) for name, stream in ((request.format, out), *outputs)]
        _write_reports(results, reports, known, updated, summary)
    cache.save(None if request.paths else selection.jobs)
    if updated:
        updated.save(_scope(project, selection, request))
        note(f"{display_path(updated.path)} now holds {with_count(updated.counts.total(), 'finding')}")
    elif known and known.counts.total() and not request.roles:
        stale = known.count_stale(_scope(project, selection, request))
        if stale:
            note(f"the baseline holds {with_count(stale, 'finding')} that can go; run with --update-baseline")
    return summary


def _for_checks(project: Project) -> Project:
    """Return the project without the dbt settings that the selection has read, so that reading them is recorded."""
    return Project(project.root, project.policies)


def _schema_check(project: Project, selection: Selection, review: Review) -> SchemaCheck | None:
    """A run on a migration must say that it has dealt with it, although a migration does not count as checked."""
    files = {file for policy in project.policies for file in policy.files}
    if selection.jobs and selection.named.isdisjoint(files):
        return None
    return SchemaCheck(review.files or len(files), was_reviewed=bool(review.files))


def _checked_context(
    project: Project, selection: Selection, pairs: Sequence[tuple[str, str]]
) -> tuple[tuple[str, object], ...]:
    """Return the values of --context. Raise if no role uses a name, or if a checked role cannot use the values."""
    if not pairs:
        return ()
    from sqlpolicy.policy.rows.context_values import context_reader, given_context

    checkers = [policy.checker for policy in project.policies]
    callers = [checker.caller(role) for checker in checkers for role in checker.roles.names]
    context = given_context(pairs, {name for caller in callers for name in context_reader(caller).known_names})
    checked = dict.fromkeys((check.policy_index, check.role) for job in selection.jobs for check in job.role_checks)
    for index, role in checked:
        if role:
            context_reader(checkers[index].caller(role)).read(context)
    return tuple(context.items())


def check_jobs(project: Project, jobs: Sequence[Job], processes: int, cache: Cache = NO_CACHE) -> Iterator[FileResult]:
    """Return the results in the order of their paths. The source files of programs are checked together."""
    project = _for_checks(project)
    check_programs = partial(Linter(project).program_results, processes=processes)
    program_jobs = [job for job in jobs if job.is_program]
    programs = cache.program_results(program_jobs, check_programs)
    check_files = partial(_check_files, project, processes=processes)
    others = cache.file_results([job for job in jobs if not job.is_program] if program_jobs else jobs, check_files)
    return merge(others, programs, key=attrgetter("path"))


def _open_baselines(path: Path, request: Request) -> tuple[Baseline | None, Baseline | None]:
    """Return the baseline on disk, if it is to be used, and an empty one to replace it, if it is to be updated."""
    if request.update_baseline and STDIN in request.paths:
        raise SqlPolicyError("standard input has no path, so its findings cannot go into a baseline")
    must_exist = request.baseline and not request.update_baseline
    known = Baseline.load(path) if (inputs.exists(path) or must_exist) and not request.no_baseline else None
    updated = Baseline(path) if request.update_baseline else None
    return known, updated


def _scope(project: Project, selection: Selection, request: Request) -> baseline.Scope:
    """Say what the run has checked, so that the baseline's entries for anything else are left alone."""
    files = {job.name for job in selection.jobs}
    searched_files = set(selection.uncovered)
    if not request.paths:
        searched_files.update(selection.candidates, map(display_path, selection.walker.unwanted))
        for policy in project.policies:
            files.update(map(display_path, (policy.path, *policy.files)))
    roles = None
    if request.roles:
        roles = frozenset(check.role for job in selection.jobs for check in job.role_checks if check.role)
    policies = [policy.path for policy in project.policies]
    is_whole_project = request.policy is None or policies == default_policy_paths()
    return baseline.Scope(files, searched_files, roles, policies, is_whole_project)


def _refuse_overwrites(project: Project, selection: Selection, request: Request, baseline_path: Path) -> None:
    reports = [path for _, path in request.report_files]
    if not (reports or request.update_baseline):
        return
    checked = {job.path: overwriting.QUERY for job in selection.jobs if job.path}
    overwriting.refuse_overwrites(reports, project, {**checked, baseline_path: overwriting.BASELINE})
    if request.update_baseline:
        overwriting.refuse_overwrites([baseline_path], project, checked, may_replace=overwriting.BASELINE)


def _write_reports(
    results: Iterator[FileResult],
    reports: list[Format],
    known: Baseline | None,
    updated: Baseline | None,
    summary: Summary,
) -> None:
    """Give each result to every report, without the findings that are in the baseline or are going into it."""
    for result in results:
        if updated:
            updated.record(result)
            summary.baselined += len(result.findings)
            result.findings = []
        elif known:
            summary.baselined += known.subtract(result)
        summary.add(result)
        for report in reports:
            report.add(result)
    for report in reports:
        report.close(summary)


def _require_jobs(selection: Selection, file_findings: Sequence[FileFinding]) -> None:
    """Raise if there is no file to check, and name the paths and files that may be the reason."""
    if selection.jobs:
        return
    if selection.uncovered:
        cause = f"no role covers {join_words(selection.uncovered, 4)}; {_UNCOVERED_HELP}"
    elif selection.excluded:
        cause = "every file is excluded"
    else:
        cause = "no SQL file was found beside the schema's own"
    reasons = [
        f"{located.finding.path}:{located.finding.line}: {located.finding.message}"
        for located, _ in file_findings
        if located.finding.rule in (rules.UNMATCHED_PATH.id, rules.UNCHECKED_SQL.id)
    ]
    raise SqlPolicyError("\n".join([f"nothing to check: {cause}", *reasons[:10]]))


def _check_files(project: Project, jobs: Sequence[Job], processes: int) -> Iterator[FileResult]:
    progress = Progress(jobs)
    try:
        for batch, results in workers.results(project, jobs, processes):
            if any(result.findings for result in results):
                progress.make_room()
            yield from results
            progress.advance(batch)
    finally:
        progress.close()


def uncovered_findings(project: Project, selection: Selection) -> Iterator[FileFinding]:
    """Yield a finding for each file that no role covers. The strictest policy sets its severity."""
    message = "no role covers this file, so it was not checked"
    strictest = min(
        (policy.options for policy in project.policies),
        key=lambda options: _STRICTEST_FIRST.index(options.severity(rules.UNCOVERED_FILE)),
    )
    for name in selection.uncovered:
        yield collector.file_finding(rules.UNCOVERED_FILE, name, message, help=_UNCOVERED_HELP), strictest


def policy_findings(project: Project) -> Iterator[FileFinding]:
    """Yield a finding for each line of a policy that has no effect, each gap, excess dbt grant and exposed label."""
    from sqlpolicy.policy.ineffective_lines import ineffective_lines  # Most runs take these findings from the cache.

    for policy in project.policies:
        for place, text, help in ineffective_lines(policy):
            rule = rules.INEFFECTIVE_POLICY_LINE
            yield collector.file_finding(rule, place.path, text, place.line, place.column, help), policy.options
        for gap in policy.gaps:
            yield collector.file_finding(rules.SCHEMA_GAP, gap.path, gap.message, gap.line, gap.column), policy.options
        if any(models.grants for models in policy.dbt_models):
            from sqlpolicy.lint.dbt.excess_grants import excess_grants

            yield from ((excess, policy.options) for excess in excess_grants(policy))
        if policy.checker.roles.denies_labels:
            from sqlpolicy.lint.labels.definitions import exposed_labels

            yield from ((exposure, policy.options) for exposure in exposed_labels(policy))


def _file_results(file_findings: Sequence[FileFinding]) -> Iterator[FileResult]:
    """Group the findings by file, each once, in the order of the paths."""
    options_by_finding = dict(file_findings)
    by_path = sorted(options_by_finding, key=lambda located: located.finding.path or "")
    for path, findings in groupby(by_path, lambda located: located.finding.path):
        result = FileResult(path or "", checked=False)
        for located in findings:
            collector.add_finding(result, options_by_finding[located], located)
        yield result
