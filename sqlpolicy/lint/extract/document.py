"""What every reader returns for a file: its statements, grouped into queries, and its suppression comments."""

import re

from msgspec import field

from sqlpolicy import rules
from sqlpolicy.policy.templates.text import Hole, Pieces
from sqlpolicy.problems import Problem
from sqlpolicy.records import Record
from sqlpolicy.snippet import Snippet
from sqlpolicy.sql.statement import Statement

_DIRECTIVE = re.compile(r"(?:--|/\*|#)\s*sqlpolicy\s*:(.*?)(?:\*/)?", re.I | re.S)
_IGNORE = re.compile(r"\s*ignore\s*\[([^\]]*)\](.*)", re.I | re.S)
REASON_TO_FILL_IN = "TODO: give the reason"
"""What the editor's quick fix writes. It does not count as a reason."""


class Suppression(Record, eq=False):
    """A comment that starts with `sqlpolicy:`. It is malformed if it lacks rules or a reason."""

    at: int
    rules: tuple[str, ...] = ()
    reason: str = ""
    follows_statement: bool = False
    """The comment is on the line of the statement before it, so it is not clear which statement it means."""

    @classmethod
    def read(cls, comment: str, at: int) -> "Suppression | None":
        """Parse a comment that lies at offset `at` of the file. Return None if it is not meant for sqlpolicy."""
        if not (directive := _DIRECTIVE.fullmatch(comment)):
            return None
        if not (ignore := _IGNORE.fullmatch(directive[1])):
            return cls(at)
        reason = ignore[2].strip()
        is_given = any(map(str.isalnum, reason)) and reason != REASON_TO_FILL_IN
        return cls(at, tuple(ignore[1].replace(",", " ").split()), reason if is_given else "")


class ExtractedStatement(Record, eq=False):
    """A statement that was taken out of a file."""

    statement: Statement
    snippet: Snippet
    """The text in which the statement's positions count. It maps them to positions in the file."""
    suppressions: list[Suppression] = field(default_factory=list)
    has_holes: bool = False
    """A part of the statement is not known, so a name that matches nothing may be defined there."""
    counted: bool = True
    """False for a further variant of a statement, and for the report of a hole, so that each statement counts once."""
    part_of: "ExtractedStatement | None" = None
    """The statement that it is a further variant of, or whose hole it reports."""
    hole: Hole | None = None
    """The hole that it reports."""
    after_hole: Pieces = ()
    """The pieces that follow that hole."""
    condition: str = ""
    """When a template gives this statement, if it does not by default, such as `var('pii') is true`."""
    is_only_a_hole: bool = False
    """Nothing else is known of that hole's text."""
    may_be_an_upgrade: bool = False
    """A program sends it, and may do so only if the database is older than the schema."""

    @property
    def reports_a_hole(self) -> bool:
        return self.hole is not None

    @classmethod
    def refused(cls, problem: Problem, snippet: Snippet) -> "ExtractedStatement":
        """Make a statement that could not be read, and is reported with `problem`."""
        return cls(Statement(problem=problem), snippet)

    @classmethod
    def unanalyzable(cls, message: str, snippet: Snippet, help: str = "") -> "ExtractedStatement":
        return cls.refused(Problem(rules.UNANALYZABLE, message, help=help), snippet)


class Document(Record):
    """The SQL of one file."""

    queries: list[list[ExtractedStatement]] = field(default_factory=list)
    """A query is one or more statements that run together. The order in which the queries run is not known."""
    suppressions: list[Suppression] = field(default_factory=list)

    @property
    def statements(self) -> list[ExtractedStatement]:
        return [statement for query in self.queries for statement in query]

    @property
    def statement_count(self) -> int:
        return sum(statement.counted for query in self.queries for statement in query)

    def add(self, other: "Document") -> None:
        self.queries += other.queries
        self.suppressions += other.suppressions
