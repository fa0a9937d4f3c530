"""Finds the queries that a change of the policy or the schema breaks, though their own files are untouched."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlpolicy.errors import UnreadableError
from sqlpolicy.lint.checking import Linter
from sqlpolicy.lint.extract.file_kinds import FileKind
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import ReportedFinding
from sqlpolicy.lint.run import check_jobs
from sqlpolicy.lint.selection import Job, select
from sqlpolicy.policy.findings import Finding
from sqlpolicy.policy.policy_file import PolicyFile


def broken_queries(project: Project, old: PolicyFile, touched: Collection[Path]) -> Iterator[Finding]:
    """Yield the errors of statements in untouched files that the old policy and schema allowed.

    The project must have exactly one policy.
    """
    new = project.policies[0]
    jobs = [job for job in select(project, (), ()).jobs if job.path not in touched]
    errors = list(_errors(project, jobs))
    failing_paths = {error.finding.path for error in errors}
    old_roles = {None, *old.checker.roles.names}
    old_jobs = [
        job._replace(role_checks=tuple(check for check in job.role_checks if check.role in old_roles))
        for job in jobs
        # A program's finding may lie in another file than the one that runs the statement.
        if job.name in failing_paths or (job.is_program and failing_paths)
    ]
    old_jobs = [job for job in old_jobs if job.role_checks]
    copies = {job: copy for job in old_jobs if (copy := _in_old_dbt_project(job, old, new))}
    old_project = Project(project.root, [replace(new, checker=old.checker, dbt_models=())], project.layouts)
    old_errors = set(map(_statement_key, _errors(old_project, [job for job in old_jobs if job not in copies])))
    old_errors.update(map(_statement_key, _errors_in_copies(old, copies)))
    for error in errors:
        failed_for_every_role = (error.finding.path, error.statement_digest, None) in old_errors
        if _statement_key(error) not in old_errors and not failed_for_every_role:
            yield error.finding


def _in_old_dbt_project(job: Job, old: PolicyFile, new: PolicyFile) -> Path | None:
    """Return where a file of a dbt project lies on the old side. There it finds the old versions of the models."""
    for old_models, models in zip(old.dbt_models, new.dbt_models, strict=False):
        if job.path and job.kind is FileKind.SQL and job.path.is_relative_to(models.root):
            return old_models.root / job.path.relative_to(models.root)
    return None


def _errors_in_copies(old: PolicyFile, copies: dict[Job, Path]) -> Iterator[ReportedFinding]:
    linter = Linter(Project(old.path.parent, [old]))
    for job, copy in copies.items():
        with suppress(UnreadableError):
            findings = linter.check(job._replace(path=copy), linter.source(job)).findings
            yield from (located for located in findings if located.finding.severity == "error")


def _statement_key(located: ReportedFinding) -> tuple[str | None, bytes, str | None]:
    """Identify a failing statement by its file, its text and its role.

    A finding that is not about a privilege is reported for only one of a file's roles, so its key has no role.
    """
    return located.finding.path, located.statement_digest, located.finding.role if located.finding.privilege else None


def _errors(project: Project, jobs: list[Job]) -> Iterator[ReportedFinding]:
    results = check_jobs(project, jobs, 1)
    return (located for result in results for located in result.findings if located.finding.severity == "error")
