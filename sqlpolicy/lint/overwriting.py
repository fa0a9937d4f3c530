"""Keeps a command's output from replacing a policy, the schema, a checked file or the baseline."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.lint import baseline
from sqlpolicy.lint.project import Project, default_policy_paths, find_project
from sqlpolicy.lint.selection import select
from sqlpolicy.paths import is_sql, walk
from sqlpolicy.text import display_path

POLICY = "the policy"
SCHEMA = "a file of the schema"
QUERY = "a file that is checked"
BASELINE = "the baseline"


def refuse_overwrites(
    outputs: Sequence[Path],
    project: Project | None,
    inputs: Mapping[Path, str] | None = None,
    *,
    may_replace: str | None = None,
) -> None:
    """Raise if an output is one of the project's files, one of `inputs`, or another output, under any of its names.

    `inputs` says what each further file is. A folder among them stands for its SQL files. `may_replace` is the kind of
    file that the outputs are meant to replace, such as POLICY for `init --force`.
    """
    output_by_identity: dict[Hashable, Path] = {}
    for output in outputs:
        if output.exists() and not output.is_file():  # Writing to a device or a pipe replaces nothing.
            continue
        if _identity(output) in output_by_identity:
            raise SqlPolicyError(f"{display_path(output)}: one output would overwrite another")
        output_by_identity[_identity(output)] = output
    if not output_by_identity:
        return
    protected = [*_settings_files(project), *(inputs or {}).items()]
    if any(map(Path.exists, output_by_identity.values())):  # Only then is it worth searching the folders.
        protected = list(_with_folders_expanded(protected))
        if project:
            protected += _sql_files(project)
    for path, kind in protected:
        if kind != may_replace and (clashing := output_by_identity.get(_identity(path))):
            raise SqlPolicyError(f"{display_path(clashing)}: the output would overwrite {kind}")


def project_at_risk(outputs: Sequence[Path], chosen_policy: str | None) -> Project | None:
    """Load the project for a command that can work without one. None if it does not load, or if no output exists."""
    if not any(map(Path.is_file, outputs)):
        return None
    try:
        return find_project(chosen_policy)
    except SqlPolicyError:
        return None


def _identity(path: Path) -> Hashable:
    """Return what all names of a file share: through symbolic links, hard links, or in another letter case."""
    try:
        status = path.stat()
        if status.st_ino:  # Some file systems do not number their files.
            return status.st_dev, status.st_ino
    except (OSError, ValueError):
        pass
    return os.path.normcase(os.path.realpath(path))


def _settings_files(project: Project | None) -> Iterator[tuple[Path, str]]:
    """Yield the policies and the places of their baselines, including the policies that --policy left out."""
    policies = default_policy_paths()
    if project:
        policies += [policy.path for policy in project.policies]
    for policy in policies:
        yield policy, POLICY
        yield baseline.default_path(Project(policy.parent, [])), BASELINE


def _with_folders_expanded(protected: Sequence[tuple[Path, str]]) -> Iterator[tuple[Path, str]]:
    for path, kind in protected:
        if os.path.isdir(path):  # noqa: PTH112
            yield from ((file, kind) for file in walk(path) if is_sql(file.name))
        else:
            yield path, kind


def _sql_files(project: Project) -> Iterator[tuple[Path, str]]:
    """Yield the schema's files and the checked files, with those that are not run, such as down migrations."""
    selection = select(project, (), ())
    yield from ((job.path, QUERY) for job in selection.jobs if job.path)
    unchecked = [path for path in selection.candidates.values() if is_sql(path.name)]
    for policy in project.policies:
        yield from ((path, SCHEMA) for path in policy.files)
        for path in unchecked:
            if policy.file_roles.is_schema(path):
                yield path, SCHEMA
    for layout in {project.layouts.containing(path.parent) for path in selection.candidates.values()}:
        if layout:
            yield from ((macro, QUERY) for macro in layout.files("macro", ".sql"))
