"""Finds the files with SQL that a run does not check, so that its last line can say how many there are."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import field

from sqlpolicy.lint import sniffing
from sqlpolicy.lint.extract.file_kinds import FileKind, kind_of
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.selection import Selection
from sqlpolicy.records import Record

UNREAD_SUFFIXES = frozenset(
    """.bash .c .cc .clj .cljs .cpp .cr .dart .erl .ex .exs .fs .groovy .h .hpp .hs .jl .lua .m .ml .nim .pl .pm .ps1 .r
    .scala .sh .svelte .swift .vb .vue .zig""".split()
)
"""The programming languages that are not read, and whose files are searched for signs of SQL."""


class LeftOut(Record):
    """The files that hold SQL, or seem to, and are not checked. Each is in one list."""

    uncovered: list[Path] = field(default_factory=list)
    """The files that no role covers."""
    unread: list[Path] = field(default_factory=list)
    """The files in a language that is not read."""
    excluded: list[Path] = field(default_factory=list)
    """The files that the policy excludes, and the tests and vendored code that no role covers."""


def left_out(project: Project, selection: Selection) -> LeftOut:
    """Classify the files that were found but not selected. Schema files and documents do not count."""
    unread = {path for path in selection.walker.unwanted if path.suffix.lower() in UNREAD_SUFFIXES}
    result = LeftOut()
    for path in _with_sql(project, sorted(selection.passed_over() | unread)):
        if path in unread and selection.walker.is_ignored(path):
            continue
        if _is_excluded(project, path):
            result.excluded.append(path)
        elif path in unread:
            result.unread.append(path)
        else:
            result.uncovered.append(path)
    return result


def _with_sql(project: Project, paths: Iterable[Path]) -> list[Path]:
    paths = [path for path in paths if not any(policy.file_roles.is_schema(path) for policy in project.policies)]
    if not paths:
        return []
    tables = frozenset().union(*(sniffing.table_names(policy.checker.roles.catalog) for policy in project.policies))
    return [path for path in paths if _holds_sql(path, tables)]


def _holds_sql(path: Path, tables: frozenset[str]) -> bool:
    kind = None if path.suffix.lower() in UNREAD_SUFFIXES else kind_of(path)
    if kind in (FileKind.MARKDOWN, FileKind.LOG):
        return False
    return kind is FileKind.SQL or sniffing.statement_line(path, tables) is not None


def _is_excluded(project: Project, path: Path) -> bool:
    if any(glob.matches(path) for policy in project.policies for glob in policy.options.exclude):
        return True
    if kind_of(path) is FileKind.SQL and path.suffix.lower() not in UNREAD_SUFFIXES:
        return False
    from sqlpolicy.policy.programs.loading import is_foreign, is_test

    relative = path.relative_to(project.root) if path.is_relative_to(project.root) else Path(path.name)
    return is_test(relative) or is_foreign(relative)
