"""Decides which files are checked, under which policies and as which roles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sqlpolicy.errors import SqlPolicyError, UnknownRoleError
from sqlpolicy.lint.project import Project
from sqlpolicy.paths import absolute, is_sql, walk
from sqlpolicy.text import display_path, enumerated

STDIN = "-"
_FOREIGN = frozenset(("node_modules", "site-packages", "__pycache__"))


class Duty(NamedTuple):
    policy: int
    """Its index in the project."""
    role: str


class Job(NamedTuple):
    path: Path | None
    """None for standard input."""
    duties: tuple[Duty, ...]


@dataclass(slots=True)
class Selection:
    jobs: list[Job] = field(default_factory=list)
    uncovered: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def select(project: Project, arguments: Sequence[str], roles: Sequence[str]) -> Selection:
    selection = Selection()
    if STDIN in arguments:
        if not roles:
            raise SqlPolicyError("SQL from standard input has no path to choose a role by; give one with --role")
        selection.jobs.append(Job(None, _forced(project, None, roles)))
    for role in roles:
        _holders(project, role)
    named = [absolute(each) for each in arguments if each != STDIN]
    for path in sorted(set(_candidates(project, named) if arguments else _everything(project))):
        is_schema = any(policy.coverage.is_schema(path) for policy in project.policies)
        if roles and (not is_schema or path in named):
            selection.jobs.append(Job(path, _forced(project, path, roles)))
        elif not roles and (duties := _mapped(project, path)):
            selection.jobs.append(Job(path, duties))
        elif not is_schema:
            selection.uncovered.append(path)
    if not arguments and not roles:
        selection.notes += _unmatched(project, selection.jobs)
    return selection


def _everything(project: Project) -> Iterator[Path]:
    """The SQL files of the project, and those that its policies point at, wherever they are."""
    yield from _sql_below(project.root)
    for base in {mapping.glob.base for policy in project.policies for mapping in policy.coverage.queries}:
        if base.is_file():
            yield base
        elif base.is_dir() and base != project.root:
            yield from (path for path in _sql_below(base) if _mapped(project, path))


def _candidates(project: Project, named: Sequence[Path]) -> Iterator[Path]:
    for path in named:
        if path.is_dir():
            yield from _sql_below(path)
        elif path.exists():
            yield path
        else:
            raise SqlPolicyError(f"{display_path(path)}: no such file or folder")


def _sql_below(folder: Path) -> Iterator[Path]:
    return (path for path in walk(folder, _is_own) if is_sql(path.name))


def _is_own(folder: Path) -> bool:
    return folder.name not in _FOREIGN and folder.name != ".git" and not (folder / "pyvenv.cfg").exists()


def _mapped(project: Project, path: Path) -> tuple[Duty, ...]:
    duties = (
        Duty(index, policy.checker.roles.require(role))
        for index, policy in enumerate(project.policies)
        for mapping in policy.coverage.mappings(path)
        for role in mapping.roles
    )
    return tuple(dict.fromkeys(duties))


def _holders(project: Project, role: str) -> list[Duty]:
    found = [Duty(i, name) for i, policy in enumerate(project.policies) if (name := policy.checker.roles.find(role))]
    if not found and len(project.policies) > 1:
        raise UnknownRoleError(f"unknown role {role}: none of the {len(project.policies)} policies has it")
    return found or [Duty(0, project.policies[0].checker.roles.require(role))]


def _forced(project: Project, path: Path | None, roles: Sequence[str]) -> tuple[Duty, ...]:
    """Where several policies have the role, those that cover the file decide."""
    duties: list[Duty] = []
    for role in roles:
        holders = _holders(project, role)
        covering = [each for each in holders if path and project.policies[each.policy].coverage.mappings(path)]
        if len(holders) > 1 and not covering:
            names = enumerated([display_path(project.policies[each.policy].path) for each in holders])
            raise SqlPolicyError(f"{names} each have a role {role}; choose one with --policy")
        duties += covering or holders
    return tuple(dict.fromkeys(duties))


def _unmatched(project: Project, jobs: Sequence[Job]) -> Iterator[str]:
    for policy in project.policies:
        for glob, text, _ in policy.coverage.queries:
            if not any(job.path and glob.matches(job.path) for job in jobs):
                yield f"{text.place.path}:{text.place.line}: {text} matches no file that can be checked"
