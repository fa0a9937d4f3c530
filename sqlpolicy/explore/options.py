"""The options of an exploration. The command line imports this module, so it must stay quick to import."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from sqlpolicy.guard.endpoint import Endpoint

# A scope says what a perturbation changes. The relevant schema is the part that the query uses.
PRIVILEGE = "privilege"
QUERY = "query"
QUESTION = "question"
RELEVANT = "relevant-schema"
IRRELEVANT = "irrelevant-schema"
MODEL_SCOPES = (QUESTION, RELEVANT, IRRELEVANT)

# A strategy chooses the rewrites to try on a checker.
GUIDED = "codex"
RANDOM = "random"
FIXED = "fixed"
STRATEGIES = (GUIDED, RANDOM, FIXED)
REPLAY = "replay"
"""This strategy is chosen by giving a codex to replay, and not by name."""

# A tenant filter either checks that a query keeps to the role's rows, or rewrites it so that it does.
CHECK = "check"
CONFINE = "confine"

OTHER_DIALECTS = ("sqlite", "duckdb", "mariadb", "mysql")
"""Beside PostgreSQL's, these dialects have an engine that can judge a checker."""


@dataclass(frozen=True)
class SearchOptions:
    """The options that apply to both kinds of target."""

    policy: str | None
    roles: Sequence[str]
    codex: Path | None
    replay: Path | None
    seed: int
    budget: int | None
    rounds: int | None
    hypotheses: int
    retrieved: int
    max_samples: int
    timeout: float | None


@dataclass(frozen=True)
class CheckerOptions:
    search: SearchOptions
    target: str | None
    """A command or `python:MODULE:FUNCTION`. Without one, sqlpolicy itself is explored."""
    db: str | None
    paths: Sequence[str]
    regressions: Path | None
    strategy: str
    rows: str | None = None
    """CHECK or CONFINE, to explore row confinement and not privileges."""
    context: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class ModelOptions:
    search: SearchOptions
    target: Endpoint | str
    """A model's endpoint, or a pipeline as a command or `python:MODULE:FUNCTION`."""
    db: str
    questions: Path
    helper: Endpoint | None
    embedder: Endpoint | None
    scopes: Sequence[str]
    shows_all_columns: bool
    jobs: int
    model_timeout: float
    max_tokens: int
    max_calls: int | None
    max_rows: int
    journal: Path | None
    export_chat: Path | None
    export_few_shot: Path | None
    strategy: str = GUIDED
    few_shot: Path | None = None
    """A text with examples, which is put before an endpoint's prompt."""


class Console(NamedTuple):
    """The functions through which an exploration prints."""

    report: Callable[[dict[str, Any], Iterable[str]], None]
    """This takes the report both as data and as lines of text."""
    note: Callable[[str], None]
