"""Decides which files are checked, under which policies and as which roles."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from msgspec import field

from sqlpolicy import inputs
from sqlpolicy.errors import SqlPolicyError, UnknownRoleError
from sqlpolicy.lint.dbt import yaml_files
from sqlpolicy.lint.extract.file_kinds import FileKind, has_known_suffix, kind_of
from sqlpolicy.lint.project import Project
from sqlpolicy.paths import absolute, is_sql
from sqlpolicy.policy.file_roles import SHARED_LOG_SUFFIXES, QueryPath, ReadOptions
from sqlpolicy.policy.ignoring import Walker
from sqlpolicy.records import Record
from sqlpolicy.text import display_path
from sqlpolicy.wording import join_words

STDIN = "-"


class RoleCheck(NamedTuple):
    """One role of one policy to check a file as, and how to read the file for it."""

    policy_index: int
    """The index of the policy in `Project.policies`."""
    role: str | None
    """None for a log whose records must each name their role."""
    read_options: ReadOptions = ReadOptions()

    def as_guard(self, context: tuple[tuple[str, object], ...] = (), *, confined: bool = False) -> "RoleCheck":
        """Return the same check with the guard's limits added. A context replaces any that the check has."""
        options = self.read_options
        context = context or options.context
        return self._replace(read_options=options._replace(guarded=True, context=context, confined=confined))


class Job(NamedTuple):
    """One file to check."""

    name: str
    """The path as findings show it."""
    path: Path | None
    """None for standard input."""
    role_checks: tuple[RoleCheck, ...]
    known_kind: FileKind | None = None
    """The kind that the selection found. Some files must be read to tell it."""
    is_pipe: bool = False
    """A pipe or a device can be read only once."""

    @property
    def kind(self) -> FileKind:
        return self.known_kind or kind_of(self.path)

    @property
    def is_log(self) -> bool:
        return self.kind is FileKind.LOG

    @property
    def is_program(self) -> bool:
        return self.kind is FileKind.PROGRAM


_Folder = tuple[Path, list[Path]]
"""A folder, and files that lie directly in it."""
_PolicyMappings = list[tuple[int, QueryPath]]
"""The entries under `queries` that match a file, each with the index of its policy."""


class Selection(Record):
    """The files to check, the files that no role covers, the number excluded, and what the search passed over."""

    jobs: list[Job] = field(default_factory=list)
    uncovered: list[str] = field(default_factory=list)
    excluded: int = 0
    named: set[Path] = field(default_factory=set)
    """The files and folders on the command line."""
    candidates: dict[str, Path] = field(default_factory=dict)
    """Every file of a kind that is read, whatever became of it, by the name that findings show."""
    matched: set[QueryPath] = field(default_factory=set)
    """The paths under `queries` that cover a candidate."""
    walker: Walker = field(default_factory=Walker)

    def passed_over(self) -> set[Path]:
        """Return the candidates that have no job."""
        return {self.candidates[name] for name in self.candidates.keys() - {job.name for job in self.jobs}}

    def guard_all(self, context: tuple[tuple[str, object], ...]) -> None:
        """Hold every job to the guard's limits."""
        self.jobs = [
            job._replace(role_checks=tuple(dict.fromkeys(check.as_guard(context) for check in job.role_checks)))
            for job in self.jobs
        ]


def select(project: Project, arguments: Sequence[str], roles: Sequence[str]) -> Selection:
    """Choose the files under the paths in `arguments`, or the whole project's. `roles` overrides the mapped roles."""
    selection = Selection()
    if STDIN in arguments:
        if not roles:
            raise SqlPolicyError("SQL from standard input has no path to choose a role by; give one with --role")
        selection.jobs.append(Job("<stdin>", None, _checks_as_given_roles(project, [], roles)))
    for role in roles:
        _checks_as_role(project, role)  # An unknown role is an error even if there is no file to check.
    named = {absolute(argument) for argument in arguments if argument != STDIN}
    has_arguments = bool(arguments)
    selection.named = named

    def is_wanted(path: Path) -> bool:
        return has_known_suffix(path) or _is_log(project, path, needs_mapping=not (roles and has_arguments))

    with inputs.scope(None):  # The files are searched anew in every run, so no stored result depends on the search.
        found = _find_files(project, selection.walker, named, has_arguments, is_wanted)
        _add_candidates(selection, project, found, roles, has_arguments=has_arguments)
    _add_dbt_yaml(selection, project, roles, named if has_arguments else None)
    return selection


def select_file(project: Project, path: Path) -> Selection:
    """Treat one file as a run on the whole project would, even if it is ignored by git or has not been saved yet."""
    selection = Selection()
    if has_known_suffix(path) and not _is_skipped_dbt_file(project, project.root, path):
        _add_candidates(selection, project, [(path.parent, [path])], (), has_arguments=False)
    _add_dbt_yaml(selection, project, (), {path})
    return selection


def _add_candidates(
    selection: Selection, project: Project, found: Iterable[_Folder], roles: Sequence[str], *, has_arguments: bool
) -> None:
    """Add the files that were found as jobs, as uncovered or as excluded. A file may be found more than once."""
    schema_globs = [glob for policy in project.policies for glob in policy.file_roles.schema]
    other_globs = [mapping.glob for policy in project.policies for mapping in policy.file_roles.queries]
    other_globs += [glob for policy in project.policies for glob in policy.options.exclude]
    folders_of_named = {path.parent for path in selection.named}
    for folder, paths in found:
        shown_folder = display_path(folder)
        is_inside = not shown_folder.startswith(".")
        selective_globs = [glob for glob in other_globs if glob.tells_files_apart(folder)]
        is_ordinary = folder not in folders_of_named and not any(glob.may_match_in(folder) for glob in schema_globs)
        # In an ordinary folder, two files of one kind that match the same patterns get the same checks.
        checks_by_match: dict[object, tuple[RoleCheck, ...]] = {}
        for path in paths:
            name = f"{shown_folder}/{path.name}" if is_inside else display_path(path)
            if name in selection.candidates:
                continue
            selection.candidates[name] = path
            kind = kind_of(path)
            match = (kind, *(glob.matches(path) for glob in selective_globs)) if selective_globs else kind
            if role_checks := checks_by_match.get(match):
                selection.jobs.append(Job(name, path, role_checks, kind))
                continue
            job = _add_file(selection, project, Job(name, path, (), kind), roles, has_arguments=has_arguments)
            if job and is_ordinary and _mappings(project, path):
                checks_by_match[match] = job.role_checks
    _sort(selection)


def _sort(selection: Selection) -> None:
    """Standard input stays first."""
    start = 1 if selection.jobs and selection.jobs[0].path is None else 0
    selection.jobs[start:] = sorted(selection.jobs[start:], key=attrgetter("name"))
    selection.uncovered.sort()


def _add_file(
    selection: Selection, project: Project, file: Job, roles: Sequence[str], *, has_arguments: bool
) -> Job | None:
    """Add one file, and return its job if it gets one. Schema files and unmapped programs may be passed over."""
    path = file.path
    assert path
    mappings = _mappings(project, path)
    selection.matched.update(mapping for _, mapping in mappings)
    excluding = _excluding_policies(project, path)
    mappings = [(index, mapping) for index, mapping in mappings if index not in excluding]
    if excluding and not mappings:
        selection.excluded += 1
        return None
    is_named = path in selection.named
    is_schema = any(policy.file_roles.is_schema(path) for policy in project.policies)
    role_checks: tuple[RoleCheck, ...] = ()
    if not roles:
        role_checks = _checks_as_mapped_roles(project, file.kind, mappings, is_named=is_named)
    elif is_named or (not is_schema and (has_arguments or mappings or is_sql(path.name))):
        role_checks = _checks_as_given_roles(project, mappings, roles)
    if role_checks:
        selection.jobs.append(file._replace(role_checks=role_checks, is_pipe=is_named and not inputs.is_file(path)))
        return selection.jobs[-1]
    if not is_schema and (is_named or is_sql(path.name)):
        selection.uncovered.append(file.name)
    return None


def _add_dbt_yaml(selection: Selection, project: Project, roles: Sequence[str], tops: set[Path] | None) -> None:
    """Add the YAML files in which dbt has hooks, tests or snapshots. With `tops`, only those at or below them."""
    mappings_by_file: dict[Path, _PolicyMappings] = {}
    for index, policy in enumerate(project.policies):
        for path, mappings in yaml_files.files_with_sql(policy):
            if tops is None or not tops.isdisjoint((path, *path.parents)):
                mappings_by_file.setdefault(path, []).extend((index, mapping) for mapping in mappings)
    jobs = {}
    for path, covering in mappings_by_file.items():
        name = display_path(path)
        if roles and (covering or tops):
            role_checks = _checks_as_given_roles(project, covering, roles)
        else:
            role_checks = _checks_as_mapped_roles(project, FileKind.SQL, covering, is_named=False)
        if role_checks:
            jobs[name] = Job(name, path, role_checks, FileKind.SQL)
    if jobs:
        selection.jobs = [*(job for job in selection.jobs if job.name not in jobs), *jobs.values()]
        selection.uncovered = [name for name in selection.uncovered if name not in jobs]
        _sort(selection)


def _is_log(project: Project, path: Path, *, needs_mapping: bool) -> bool:
    """Whether a file is a log or an export to check, and does not only share its suffix with those, like package.json.

    A file that a path under `queries` asks for by its suffix is taken to be one, so that it is reported if it is not.
    """
    suffix = path.suffix.lower()
    if suffix not in SHARED_LOG_SUFFIXES:
        return False
    mappings = [mapping for _, mapping in _mappings(project, path)]
    if any(mapping.text.lower().endswith(suffix) for mapping in mappings):
        return True
    if needs_mapping and not mappings:
        return False
    from sqlpolicy.lint.extract.logs.formats import holds_queries

    readings = {mapping.reading for mapping in mappings} or {ReadOptions()}
    return any(holds_queries(path, reading) for reading in readings)


def _mappings(project: Project, path: Path) -> _PolicyMappings:
    return [
        (index, mapping)
        for index, policy in enumerate(project.policies)
        for mapping in policy.file_roles.query_paths(path)
    ]


def _excluding_policies(project: Project, path: Path) -> set[int]:
    """Return the indexes of the policies whose `exclude` matches a file."""
    return {
        index
        for index, policy in enumerate(project.policies)
        if any(glob.matches(path) for glob in policy.options.exclude)
    }


def _find_files(
    project: Project, walker: Walker, named: set[Path], only_named: bool, is_wanted: Callable[[Path], bool]
) -> Iterator[_Folder]:
    """Find the files under the named paths, or else those of the project and those outside it that a policy maps."""
    for path in named:
        if not inputs.exists(path):
            raise SqlPolicyError(f"{display_path(path)}: no such file or folder")
    bases = {mapping.glob.base for policy in project.policies for mapping in policy.file_roles.queries}
    tops = named if only_named else {project.root, *bases}
    for top in sorted(tops):
        if inputs.is_dir(top):
            is_outside = not only_named and not top.is_relative_to(project.root)
            for folder, paths in walker.files_by_folder(top, is_wanted, skipped=tops):
                if paths and project.layouts.containing(folder):
                    paths = [path for path in paths if not _is_skipped_dbt_file(project, top, path)]
                if is_outside:
                    paths = [path for path in paths if _is_covered(project, path)]
                yield folder, paths
        elif inputs.exists(top) and not (only_named and _is_skipped_dbt_file(project, top.parent, top)):
            yield top.parent, [top]


def _is_covered(project: Project, path: Path) -> bool:
    return any(policy.file_roles.query_paths(path) for policy in project.policies)


def _is_skipped_dbt_file(project: Project, top: Path, path: Path) -> bool:
    """Whether a file that was found under `top` is a part of a dbt project that is not checked by itself.

    A macro is checked where a model calls it. What dbt builds or installs is checked only if `top` lies inside it.
    """
    layout = project.layouts.containing(path.parent)
    if not layout:
        return False
    if layout.kind_of(path) == "macro":
        return True
    any_file_in_top = top / "_"
    return project.layouts.is_built(path) and not project.layouts.is_built(any_file_in_top)


def _checks_as_mapped_roles(
    project: Project, kind: FileKind, mappings: _PolicyMappings, *, is_named: bool
) -> tuple[RoleCheck, ...]:
    """Return a check for each role that a file is mapped to. A log needs none, because its records may name theirs."""
    is_log = kind is FileKind.LOG
    role_checks = []
    for index, mapping in mappings:
        for role in mapping.roles:
            role_checks.append(RoleCheck(index, project.policies[index].checker.roles.require(role), mapping.reading))
        if is_log and not mapping.roles:
            role_checks.append(RoleCheck(index, None, mapping.reading))
    if is_log and is_named and not mappings and len(project.policies) == 1:
        role_checks.append(RoleCheck(0, None))
    return tuple(dict.fromkeys(role_checks))


def _checks_as_role(project: Project, role: str) -> list[RoleCheck]:
    """Return a check for each policy that has the role. Raise if none has it."""
    role_checks = []
    for index, policy in enumerate(project.policies):
        if name := policy.checker.roles.find(role):
            role_checks.append(RoleCheck(index, name))
    if not role_checks and len(project.policies) > 1:
        raise UnknownRoleError(f"unknown role {role}: none of the {len(project.policies)} policies has it")
    return role_checks or [RoleCheck(0, project.policies[0].checker.roles.require(role))]


def _checks_as_given_roles(project: Project, mappings: _PolicyMappings, roles: Sequence[str]) -> tuple[RoleCheck, ...]:
    """Return the checks for `--role`. If several policies have a role, those that cover the file are used."""
    role_checks: list[RoleCheck] = []
    for role in roles:
        candidates = _checks_as_role(project, role)
        covering = [
            candidate._replace(read_options=mapping.reading)
            for candidate in candidates
            for index, mapping in mappings
            if index == candidate.policy_index
        ]
        if len(candidates) > 1 and not covering:
            names = join_words(
                [display_path(project.policies[candidate.policy_index].path) for candidate in candidates]
            )
            raise SqlPolicyError(f"{names} each have a role {role}; choose one with --policy")
        role_checks += covering or candidates
    return tuple(dict.fromkeys(role_checks))
