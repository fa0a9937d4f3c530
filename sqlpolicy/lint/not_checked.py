"""Reports what `queries` covers and the run does not check, and the paths under `queries` that match nothing."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from os.path import commonpath
from pathlib import Path, PurePosixPath

from sqlpolicy import rules
from sqlpolicy.lint import sniffing
from sqlpolicy.lint.collector import file_finding
from sqlpolicy.lint.extract.file_kinds import FileKind, has_known_suffix, kind_of
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import ReportedFinding
from sqlpolicy.lint.selection import Selection
from sqlpolicy.paths import is_broken_link, is_sql, walk
from sqlpolicy.policy.file_roles import QueryPath
from sqlpolicy.policy.ignoring import is_tool_folder
from sqlpolicy.policy.options import Options
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.text import display_path

FileFinding = tuple[ReportedFinding, Options]
"""A finding about a file, with the options of the policy that sets its severity."""

_ANY_NAME = "_"
"""Patterns match files. To ask about a folder, a file with this name is imagined in it."""
_READ_ONLY_AS = {
    ".xml": "a MyBatis mapper",
    ".json": "a Grafana dashboard, a query log or an export of queries",
    **dict.fromkeys((".log", ".csv", ".tsv"), "a query log or an export of queries"),
}
"""The suffixes of which only some files are read, with what those files are."""
_UNREAD_HELP = "move the SQL to a .sql file, name this file in full under `queries` if it is all SQL, or `exclude` it"
_IGNORED_HELP = "name it in full under `queries` to have it checked, or list it under `exclude`"
_SCHEMA_HELP = "name it or its folder under `queries` to have it checked, or list it under `exclude`"


def findings(
    project: Project, selection: Selection, arguments: Sequence[str], roles: Sequence[str]
) -> Iterator[FileFinding]:
    """Yield the findings of each policy. With both `arguments` and `roles`, every file that was met is covered."""
    for policy in project.policies:
        search = _Search(project, policy, selection, covers_all=bool(arguments and roles))
        located = [*search.unread_files(), *search.ignored_files(), *search.queries_in_the_schema()]
        for mapping in policy.file_roles.queries:
            was_searched = not arguments or any(map(mapping.glob.base.is_relative_to, selection.named))
            if was_searched and mapping not in selection.matched and mapping not in search.reported:
                located.append(_unmatched_path(mapping))
        yield from ((finding, policy.options) for finding in located)


def _unmatched_path(mapping: QueryPath) -> ReportedFinding:
    place = mapping.text.place
    message = f"{mapping.text} matches no file that can be checked"
    help = "correct the path, which is relative to the policy's folder, or remove it"
    located = file_finding(rules.UNMATCHED_PATH, place.path, message, place.line, place.column, help)
    # With the path in its fingerprint, a baseline's entry for one path does not excuse another.
    return located._replace(statement_digest=mapping.text.encode("utf-8", "replace"))


def _names_suffix(mapping: QueryPath, path: Path) -> bool:
    """Whether the pattern asks for the file's kind outright, as `jobs/*.scala` does. `*.xml` asks only for mappers."""
    suffix = PurePosixPath(mapping.glob.pattern).suffix.lower()
    return bool(suffix) and suffix == path.suffix.lower() and suffix not in _READ_ONLY_AS


def _why_unread(path: Path) -> str:
    if kinds := _READ_ONLY_AS.get(path.suffix.lower()):
        return f"it is not {kinds}"
    return f"files of this kind ({path.suffix or 'no suffix'}) are not read"


class _Search:
    """Looks through the files that the selection passed over, for one policy."""

    def __init__(self, project: Project, policy: PolicyFile, selection: Selection, *, covers_all: bool) -> None:
        self.project = project
        self.policy = policy
        self.selection = selection
        self.covers_all = covers_all
        self.reported: set[QueryPath] = set()
        """The paths under `queries` that cover a reported file."""

    @cached_property
    def tables(self) -> frozenset[str]:
        return sniffing.table_names(self.policy.checker.roles.catalog)

    def unread_files(self) -> Iterator[ReportedFinding]:
        """Report the broken links, and the files of kinds that are not read which seem to matter."""
        for path in sorted(set(filter(self._may_cover, self.selection.walker.unwanted))):
            if is_broken_link(path):
                # A link without a suffix may have led to a folder of queries.
                is_covered = self._is_covered(path) or (not path.suffix and self._is_covered(path / f"{_ANY_NAME}.sql"))
                if is_covered and not self.selection.walker.is_ignored(path):
                    yield self._finding(
                        path, "the link is broken, so nothing behind it was checked", "fix or remove it"
                    )
            elif self._is_covered(path) and not self.policy.file_roles.is_schema(path):
                message = f"{_why_unread(path)}, so it was not checked"
                if self._is_asked_for(path):
                    yield self._finding(path, f"`queries` asks for this file, but {message}", _UNREAD_HELP)
                elif not self.selection.walker.is_ignored(path) and (
                    line := sniffing.statement_line(path, self.tables)
                ):
                    yield self._finding(path, f"this file seems to hold SQL, but {message}", _UNREAD_HELP, line)

    def ignored_files(self) -> Iterator[ReportedFinding]:
        """Report each covered file that git ignores. One file stands for all those of an ignored folder."""
        for ignored in sorted(set(filter(self._may_cover, self.selection.walker.ignored))):
            if not ignored.is_dir():
                if self._would_be_checked(ignored):
                    yield self._finding(ignored, "git ignores this file, so it was not checked", _IGNORED_HELP)
            elif self._is_worth_entering(ignored):
                paths = filter(self._would_be_checked, walk(ignored, self._is_worth_entering))
                if first := min(paths, default=None):
                    message = f"git ignores {display_path(ignored)}, so the files in it were not checked"
                    yield self._finding(first, message, _IGNORED_HELP)

    def queries_in_the_schema(self) -> Iterator[ReportedFinding]:
        """Report the files that a broad pattern matches, but that were left to the schema and are no migrations."""
        file_roles = self.policy.file_roles
        dialect = self.policy.checker.roles.catalog.dialect
        for path in sorted(self.selection.passed_over()):
            if self._is_excluded(path) or not file_roles.is_schema(path):
                continue
            if not any(mapping.glob.matches(path) for mapping in file_roles.queries):
                continue
            if path in self.policy.files:
                # A migration may change data, so only a file that does nothing but read is out of place.
                line = sniffing.query_line(path, dialect, self.tables) if is_sql(path.name) else None
                message = "this file holds queries, but it lies under `schema`, so it was not checked"
            else:
                line = 1 if is_sql(path.name) else sniffing.statement_line(path, self.tables)
                message = "this file lies under `schema` but is not one of its migrations, so it was not checked"
            if line and not self._undoes_a_migration(path):
                yield self._finding(path, message, _SCHEMA_HELP, line)

    def _undoes_a_migration(self, path: Path) -> bool:
        from sqlpolicy.policy.migrations.tools import flyway
        from sqlpolicy.policy.migrations.undoing import is_down_file

        return flyway.is_undo_file(path) or is_down_file(path, Path(commonpath([path, self.project.root])))

    def _finding(self, path: Path, message: str, help: str, line: int = 1) -> ReportedFinding:
        self.reported.update(self.policy.file_roles.query_paths(path))
        return file_finding(rules.UNCHECKED_SQL, display_path(path), message, line, help=help)

    def _may_cover(self, path: Path) -> bool:
        """A quick test that a file or folder lies where a path under `queries` starts."""
        bases = (mapping.glob.base.parts for mapping in self.policy.file_roles.queries)
        return self.covers_all or any(path.parts[: len(base)] == base for base in bases)

    def _is_covered(self, path: Path) -> bool:
        """Whether the policy wants the file checked, and the run has not taken it up."""
        is_wanted = self.covers_all or self.policy.file_roles.query_paths(path)
        if not is_wanted or display_path(path) in self.selection.candidates:
            return False
        return not self._is_excluded(path) and all(path != policy.path for policy in self.project.policies)

    def _is_excluded(self, path: Path) -> bool:
        """Whether the policy excludes the path, or dbt has built it."""
        return any(glob.matches(path) for glob in self.policy.options.exclude) or self.project.layouts.is_built(path)

    def _is_asked_for(self, path: Path) -> bool:
        return any(_names_suffix(mapping, path) for mapping in self.policy.file_roles.query_paths(path))

    def _is_worth_entering(self, folder: Path) -> bool:
        """Whether an ignored folder can be read, and is not excluded, installed by a tool or tagged as a cache."""
        if not os.access(folder, os.R_OK | os.X_OK):
            return False
        is_excluded = self._is_excluded(folder / _ANY_NAME)
        return not (is_excluded or is_tool_folder(folder) or (folder / "CACHEDIR.TAG").exists())

    def _would_be_checked(self, path: Path) -> bool:
        """Whether an ignored file is covered, and has SQL."""
        if not self._is_covered(path):
            return False
        if not has_known_suffix(path):
            return self._is_asked_for(path)
        return kind_of(path) is FileKind.SQL or bool(sniffing.statement_line(path, self.tables))
