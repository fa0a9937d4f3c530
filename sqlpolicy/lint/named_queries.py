"""Recognises a program's use of a named query, such as `queries["list_jobs"]`, which is checked in its file of SQL."""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from sqlpolicy import inputs
from sqlpolicy.errors import UnreadableError
from sqlpolicy.lint.cache.base import PROGRAMS
from sqlpolicy.lint.extract.document import Document, ExtractedStatement
from sqlpolicy.lint.extract.script_reader import query_names
from sqlpolicy.paths import is_sql
from sqlpolicy.policy.ignoring import Walker
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.programs.language import words_of
from sqlpolicy.text import read_text

_REFERENCE = re.compile(
    r"""(?P<owner>[\w$.:>-]+?)(?:[\[(]\s*(["'])(?P<key>[\w.-]+)\2\s*[\])]|(?:\.|->)(?P<field>\w+))"""
)
_OWNER_WORDS = frozenset(("q", "queries", "sql", "statements", "dot"))


class NamedQueries:
    """The named queries of the files that one policy checks. The files are read when a name is first asked for."""

    def __init__(self, root: Path, policy: PolicyFile) -> None:
        self._root = root
        self._policy = policy
        self.asked: dict[str, set[str]] = {}
        """The answers of `roles_of`. A caller may replace it, to learn what some work depends on."""

    def roles_of(self, name: str) -> set[str]:
        """Return the roles that the query of this folded name is checked as."""
        self.asked[name] = self._roles_by_name.get(name, set())
        return self.asked[name]

    def without_references(self, document: Document, roles: Collection[str | None]) -> Document:
        """Drop the holes that stand for a whole named query which is checked as each of these roles."""
        queries = [query for query in document.queries if not (query and self._is_reference(query[0], roles))]
        return Document(queries, document.suppressions)

    def _is_reference(self, extracted: ExtractedStatement, roles: Collection[str | None]) -> bool:
        reference = _REFERENCE.fullmatch(extracted.hole.key) if extracted.hole and extracted.is_only_a_hole else None
        if not reference or _OWNER_WORDS.isdisjoint(words_of(reference["owner"])[-2:]):
            return False
        return self.roles_of(_folded(reference["key"] or reference["field"])).issuperset(roles)

    @cached_property
    def _roles_by_name(self) -> dict[str, set[str]]:
        with inputs.scope(PROGRAMS):
            return self._read_names()

    def _read_names(self) -> dict[str, set[str]]:
        file_roles = self._policy.file_roles
        roles_by_name: dict[str, set[str]] = {}
        for path in Walker().files(self._root, lambda path: is_sql(path.name)):
            roles = {str(role) for mapping in file_roles.query_paths(path) for role in mapping.roles}
            if roles and not any(glob.matches(path) for glob in self._policy.options.exclude):
                for name in _names_in(path):
                    # Of two queries with one name, the program may mean either.
                    roles_by_name[name] = roles & roles_by_name.get(name, roles)
        return roles_by_name


def _names_in(path: Path) -> list[str]:
    try:
        return [_folded(name) for name in query_names(read_text(path))]
    except UnreadableError:
        return []


def _folded(name: str) -> str:
    """`get-db-info` in a file is `GetDBInfo` in Go."""
    return "".join(filter(str.isalnum, name)).lower()
