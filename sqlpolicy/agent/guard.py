"""The public face of the guard."""

from collections.abc import Iterable, Iterator

from sqlpolicy import rules
from sqlpolicy.agent import feedback, profile, prompt, visible
from sqlpolicy.agent.selection import Selector
from sqlpolicy.catalog.needs import Analysis
from sqlpolicy.policy import engine
from sqlpolicy.policy.checker import Caller, Outcome, refusals
from sqlpolicy.policy.policy import Policy, Verdict, prepared
from sqlpolicy.problems import NOWHERE, Problem
from sqlpolicy.sql.statement import Statement, refused

TABLES = 12


class GuardVerdict(Verdict):
    """Its `findings` are the operator's, and may name anything. Only its `feedback` is for the model."""

    __slots__ = ("feedback",)
    feedback: str


class Guard:
    """Judges SQL that is not trusted, as one role. It never changes, and is safe to share between threads."""

    __slots__ = ("_caller", "_lifted", "_selector", "_tables", "_visible")

    def __init__(self, policy: Policy, role: str | Iterable[str]) -> None:
        """A role that the policy lacks raises UnknownRoleError."""
        self._caller = policy._checker.caller(role)
        self._lifted = policy._lifted
        self._visible = visible.narrowed(self._caller, writes="writes" in self._lifted)
        self._tables = prompt.tables(self._visible)
        self._selector: Selector | None = None

    def check(self, sql: str) -> GuardVerdict:
        """Bad SQL gives a finding, never an exception."""
        data, problem = prepared(sql)
        found = [refused(problem)] if problem else list(engine.statements(self._caller.catalog.dialect, data))
        found = found or [refused(Problem(rules.SYNTAX_ERROR, "the text holds no statement"))]
        outcomes = list(self._refusals(self._caller, found))
        verdict = GuardVerdict(self._caller, data, outcomes)
        seen = list(self._refusals(self._visible, found)) if outcomes else []
        verdict.feedback = feedback.worded(self._visible, data, seen, outcomes)
        return verdict

    def schema(self, question: str | None = None, *, tables: int = TABLES) -> str:
        """DDL of what the role may read, for a prompt. With a question it has at most this many tables."""
        if tables < 1:
            raise ValueError("tables must be 1 or more")
        shown = self._tables
        if question and len(shown) > tables:
            self._selector = self._selector or Selector(self._visible.catalog, shown)
            shown = self._selector.select(question, tables)
        return prompt.ddl(self._visible, shown)

    def _refusals(self, caller: Caller, statements: list[Statement]) -> Iterator[Outcome]:
        def watch(_: Caller, statement: Statement, analysis: Analysis) -> None:
            crossed = dict(profile.crossings(caller.catalog, self._visible.catalog, statement, analysis))
            if len(statements) > 1 and statement is statements[1]:
                crossed["multiple_statements"] = NOWHERE
            analysis.problems += [profile.problem(*each) for each in crossed.items() if each[0] not in self._lifted]

        return refusals(caller._replace(watcher=watch), statements)
