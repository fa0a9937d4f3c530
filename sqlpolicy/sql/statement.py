"""One statement of a text, in any dialect."""

from dataclasses import dataclass
from typing import Any

from sqlpolicy.problems import Problem
from sqlpolicy.rules import UNANALYZABLE

INVALID = "Invalid"
"""The kind of a statement that has a `problem` in place of a tree."""


@dataclass(slots=True)
class Statement:
    kind: str
    """The type of its node, such as `SelectStmt`."""
    node: dict[str, Any]
    """PostgreSQL's parse tree. In another dialect it has one item, a `command` of `sqlpolicy.sql.commands`."""
    start: int
    base: int = 0
    """Where in the text the node's positions count from."""
    problem: Problem | None = None
    conditional: bool = False
    """It lies in a branch of a script, and may not run."""


def encode(text: str) -> tuple[bytes, Problem | None]:
    """The text as UTF-8 without NULs, which would end it early in C, and any reason why no server would take it."""
    problem = None
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        data = text.encode("utf-8", "replace")
        problem = Problem(UNANALYZABLE, "the text is not valid Unicode", len(text[: error.start].encode()))
    if "\0" in text:
        problem = Problem(UNANALYZABLE, "the text holds a NUL character", data.index(b"\0"))
        data = data.replace(b"\0", b" ")
    return data, problem


def refused(problem: Problem, start: int = 0) -> Statement:
    """Stands for a text that cannot be read at all."""
    return Statement(INVALID, {}, start, 0, problem)
