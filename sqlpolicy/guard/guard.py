"""The public Guard class, which checks and confines SQL that is not trusted, and describes the schema for a prompt."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from sqlpolicy.guard import feedback, prompt, visible
from sqlpolicy.guard.audit import Audit
from sqlpolicy.guard.embeddings import Embed, Embedder
from sqlpolicy.guard.glossary import Glossary
from sqlpolicy.guard.keys import visible_keys
from sqlpolicy.guard.marks import Marks
from sqlpolicy.guard.selection import Selector
from sqlpolicy.policy import aggregates, guard_limits
from sqlpolicy.policy.checker import Caller, Decision
from sqlpolicy.policy.policy import Policy, Verdict, encode_within_limit
from sqlpolicy.policy.rows.context_values import context_reader
from sqlpolicy.policy.rows.masked_caller import masked_caller
from sqlpolicy.sql.statement import Statement

if TYPE_CHECKING:
    from sqlpolicy.guard.confine import Confiner

TABLES = 12
_LIMITS_KEPT_WHEN_RUNNING = frozenset(("multiple_statements", "writes", "session", "commands"))


class GuardVerdict(Verdict):
    """A verdict with `sql`, the text to run, which is None after a refusal.

    `feedback` is the only part for the model. The `findings` are the operator's, and may name anything.
    """

    __slots__ = ("feedback", "sql")
    feedback: str
    sql: str | None

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        return None, {**super().__getstate__()[1], "feedback": self.feedback, "sql": self.sql}


class Guard:
    """Judges SQL that is not trusted, as one role. It never changes, and is safe to share between threads."""

    # Other modules of sqlpolicy read some of these fields, such as `_caller` for the dialect and the search path.
    # They are private all the same, because their types are internal and must not become part of the API.
    __slots__ = (
        "_audit",
        "_caller",
        "_confiner",
        "_context",
        "_embedder",
        "_glossary",
        "_keys",
        "_marks",
        "_masked",
        "_policy",
        "_selector",
        "_tables",
        "_visible",
    )

    def __init__(
        self,
        policy: Policy,
        role: str | Iterable[str],
        *,
        audit: str | os.PathLike[str] | None = None,
        embed: Embed | None = None,
    ) -> None:
        """A role that the policy lacks raises UnknownRoleError. `audit` is a file that gets a line for each check.

        `embed` turns a list of texts into a list of vectors. With it, `schema` also finds tables by their meaning.
        """
        # Policy keeps its checker and its settings for the guard out of the public API. The guard is built on both.
        self._policy = policy
        self._caller = policy._checker.caller(role)
        self._masked = masked_caller(self._caller)
        self._context = context_reader(self._caller)
        widest = masked_caller(aggregates.as_reader(self._caller))
        self._visible = visible.visible_caller(widest, writes="writes" in policy._lifted)
        self._tables = prompt.tables(self._visible)
        self._keys = visible_keys(self._caller, self._visible.catalog, self._tables)
        self._marks = Marks(self._caller)
        self._glossary = Glossary(self._caller, self._visible)
        self._embedder = embed if embed is None or isinstance(embed, Embedder) else Embedder(embed)
        self._selector: Selector | None = None
        self._confiner: Confiner | None = None
        self._audit = None if audit is None else Audit(audit)

    def check(
        self, sql: str, *, context: Mapping[str, object] | None = None, caller: str | None = None
    ) -> GuardVerdict:
        """Judge the text as it is. Only the values in `context` can keep it within the role's rows.

        Bad SQL gives a finding, never an exception. SqlPolicyError is raised if a `context` is given and lacks a value
        or has one that cannot be used, and if the audit log cannot be written. `caller` is a name for that log.
        """
        values = {} if context is None else self._context.read(context)
        data, statements = self._parse(sql)
        refused = self._refused(self._caller, data, statements, values, confined=False)
        verdict = self._verdict(self._caller, data, statements, refused, values, confined=False)
        verdict.sql = None if refused else sql
        if self._audit:
            self._audit.record(self._caller, sql, verdict, values, confined=False, caller_name=caller)
        return verdict

    def confine(
        self,
        sql: str,
        *,
        context: Mapping[str, object] | None = None,
        max_rows: int | None = None,
        caller: str | None = None,
    ) -> GuardVerdict:
        """Rewrite the text so that it sees only the role's rows and masks. Run `verdict.sql`, and not the text.

        It returns at most `max_rows` rows, or the policy's `max_rows` if that is lower. Errors are as for `check`,
        except that `context` may be left out only if the role's rows and masks use no name.
        """
        if max_rows is not None and (type(max_rows) is not int or max_rows < 1):
            raise ValueError("max_rows must be a whole number, 1 or more")
        values = self._context.read({} if context is None else context)
        cap = min(filter(None, (max_rows, self._policy._max_rows)), default=None)
        verdict = self._confined(sql, values, cap)
        if self._audit:
            self._audit.record(self._caller, sql, verdict, values, confined=True, caller_name=caller)
        return verdict

    def _confined(self, sql: str, values: Mapping[str, object], cap: int | None) -> GuardVerdict:
        data, statements = self._parse(sql)
        text: str | None = sql
        refused: Sequence[Decision] = ()
        needs_confiner = self._caller.rows is not None or cap is not None
        if aggregates.may_aggregate(self._caller) or not needs_confiner:
            refused = self._refused(self._masked, data, statements, values, confined=True)
        if not refused and aggregates.may_aggregate(self._caller):
            data, statements = self._parse(text := self._with_group_sizes(data, statements))
            refused = self._refused(self._masked, data, statements, values, confined=False)
        if not refused and needs_confiner:
            confined = self._get_confiner().confine(data, statements, values, max_rows=cap)
            text, refused = confined.sql, confined.refused
        verdict = self._verdict(self._masked, data, statements, refused, values, confined=True)
        verdict.sql = None if refused else text
        return verdict

    def _with_group_sizes(self, data: bytes, statements: Sequence[Statement]) -> str:
        decisions = guard_limits.decide_guarded(self._masked, statements, self._policy._lifted)
        return aggregates.with_group_sizes(self._masked, decisions, data).decode()

    def _get_confiner(self) -> Confiner:
        """Two threads may each make one, which does no harm."""
        if self._confiner is None:
            from sqlpolicy.guard.confine import Confiner

            self._confiner = Confiner(aggregates.as_reader(self._caller), self._policy._lifted)
        return self._confiner

    def _parse(self, sql: str) -> tuple[bytes, list[Statement]]:
        data, problem = encode_within_limit(sql)
        return data, guard_limits.parse_submission(self._caller, data, problem)

    def _refused(
        self,
        caller: Caller,
        data: bytes,
        statements: Sequence[Statement],
        values: Mapping[str, object],
        *,
        confined: bool,
    ) -> list[Decision]:
        decisions = guard_limits.decide_guarded(caller, statements, self._policy._lifted, values)
        judged = aggregates.judge(caller, decisions, data, adds_group_sizes=confined)
        return [decision for decision in judged if not decision.allowed]

    def _verdict(
        self,
        caller: Caller,
        data: bytes,
        statements: Sequence[Statement],
        refused: Sequence[Decision],
        values: Mapping[str, object],
        *,
        confined: bool,
    ) -> GuardVerdict:
        """For the feedback, a refused text is judged again with the caller's rights on the visible catalog."""
        verdict = GuardVerdict(caller, data, refused)
        verdict.feedback = ""
        if refused:
            seen = self._visible._replace(settings=caller.settings)
            on_visible = self._refused(seen, data, statements, values, confined=confined)
            verdict.feedback = feedback.repair_advice(seen, data, on_visible, refused) or feedback.rows_advice(
                seen, caller, refused, values
            )
            if "explain" in self._policy._lifted and "commands" not in self._policy._lifted:
                verdict.feedback += feedback.explain_advice(statements)
        return verdict

    def schema(self, question: str | None = None, *, tables: int = TABLES) -> str:
        """DDL of what the role may read, for a prompt. With a question it has at most this many tables."""
        if tables < 1:
            raise ValueError("tables must be 1 or more")
        shown = self._tables
        if question and len(shown) > tables:
            self._selector = self._selector or Selector(shown, self._keys, self._embedder)
            explained = " ".join([question, *(entry.definition for entry in self._glossary.mentioned_in(question))])
            shown = self._selector.select(explained, tables, self._glossary.tables_for(question, tables))
        ddl = prompt.ddl(self._visible, shown, self._keys, self._caller, self._marks)
        return ddl and ddl + "".join(self._glossary.lines(shown, question))


def read_only_policy(policy: Policy) -> Policy:
    """The policy for a guard whose queries are run, in which the limits that keep SQL to reads are not lifted."""
    return Policy(policy._checker, policy._lifted - _LIMITS_KEPT_WHEN_RUNNING, policy._max_rows)


def read_only_guard(guard: Guard) -> Guard:
    """A guard for the same caller and audit log, under `read_only_policy`."""
    if guard._policy._lifted.isdisjoint(_LIMITS_KEPT_WHEN_RUNNING):
        return guard
    audit = guard._audit.path if guard._audit else None
    return Guard(read_only_policy(guard._policy), guard._caller.names, audit=audit, embed=guard._embedder)
