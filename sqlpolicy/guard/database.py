"""A guard with a database behind it. Nothing reaches the database but through `run`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlpolicy.catalog.objects import SYSTEM_SCHEMA, TEMP_SCHEMA, Schema
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard.drivers.base import MAX_BYTES
from sqlpolicy.guard.execution import Bounds, Database, QueryError, Request, database_at
from sqlpolicy.guard.guard import Guard, GuardVerdict, read_only_guard
from sqlpolicy.guard.hidden import HiddenNames, possible_names
from sqlpolicy.guard.login import refuse_role_dependence
from sqlpolicy.guard.plan_screen import PlanScreen
from sqlpolicy.guard.read_tables import tables_read_by
from sqlpolicy.guard.session_settings import SessionSettings, routines_leaving_state
from sqlpolicy.policy import plans
from sqlpolicy.policy.checker import Caller, Decision, decide
from sqlpolicy.sql import outline
from sqlpolicy.sql.dialect import Dialect

LONGEST_TIMEOUT = 86400
MOST_ROWS = 2**31 - 2


@dataclass(frozen=True)
class Result:
    """The verdict on a query, with its rows if it ran."""

    verdict: GuardVerdict
    columns: Sequence[str] = ()
    rows: Sequence[tuple[Any, ...]] | None = None
    """None if the guard refused the query, or the database failed at it."""
    truncated: bool = False
    """There are more rows, or there may be because the policy's `max_rows` was reached."""
    failure: str = ""
    """The database's own message, for the operator."""
    feedback: str = ""
    """What to tell the model if there are no rows. It holds no hidden name."""


def search_path(caller: Caller) -> list[str]:
    """Return the schemas in which the check looked names up. The login's own search path may differ."""
    oids = [oid for oid in caller.path.searched if oid != TEMP_SCHEMA]
    return [caller.catalog.existing(Schema, oid).name for oid in oids if oid != SYSTEM_SCHEMA or len(oids) > 1]


class GuardedDatabase:
    """Confines queries with a guard, and runs them read-only. It is safe to share between threads."""

    def __init__(
        self, guard: Guard, address: str, *, timeout: float = 10, max_rows: int = 100, max_bytes: int = MAX_BYTES
    ) -> None:
        """`address` is a postgresql:// or mysql:// URL, or a SQLite or DuckDB file.

        A query may take `timeout` seconds, and at most `max_rows` of its rows are fetched. It fails if they have more
        than `max_bytes`. Raises SqlPolicyError if the database cannot be used.
        """
        if not 0 < timeout <= LONGEST_TIMEOUT:
            raise ValueError(f"timeout must be above 0, and at most {LONGEST_TIMEOUT} seconds")
        if type(max_rows) is not int or not 1 <= max_rows <= MOST_ROWS:
            raise ValueError("max_rows must be a whole number, 1 or more and under two billion")
        if type(max_bytes) is not int or max_bytes < 1:
            raise ValueError("max_bytes must be a whole number, 1 or more")
        # Queries must run with the role and search path that they were checked with, and error messages are screened
        # against the visible catalog. Guard keeps both private, so that its public surface stays small.
        self._guard = read_only_guard(guard)
        caller = guard._caller
        dialect = caller.catalog.dialect.name
        path = search_path(caller) if dialect == "postgres" else []
        if dialect == "duckdb":
            path = [name for name in caller.settings.search_path if caller.catalog.schema((name,))]
        self._database = self._open(address, path, caller.names)
        if dialect not in self._database.dialects:
            raise SqlPolicyError(f"the policy is for {dialect}, and the database is {self._database.dialects[0]}")
        self._hidden = HiddenNames(caller.catalog, self._guard._visible.catalog)
        self._bounds = Bounds(timeout, max_rows, max_bytes)
        self._settings = SessionSettings(caller)
        self._routines_leaving_state = routines_leaving_state(caller.catalog)

    def _open(self, address: str, search_path: Sequence[str], roles: Sequence[str]) -> Database:
        return database_at(address, search_path, roles)

    def run(self, sql: str, *, context: Mapping[str, object] | None = None, caller: str | None = None) -> Result:
        """Confine a query and run it. A query that is refused or fails gives a result without rows.

        Raises SqlPolicyError as `Guard.confine` does, and if the database cannot be reached.
        """
        values = self._guard._context.read({} if context is None else context)
        verdict = self._guard.confine(sql, context=values, caller=caller)
        text = verdict.sql
        if text is None:
            return Result(verdict, feedback=verdict.feedback)
        is_plan = self._is_plan(text)
        request = Request(
            settings=self._settings.for_values(values),
            may_run_as_login=lambda: self._may_run_as_login(text),
            tables=lambda: tables_read_by(self._guard._caller, self._decision(text).analyzed),
            is_plan=is_plan,
            may_leave_state=self._may_leave_state(text),
        )
        try:
            columns, rows, truncated = self._database.run(text, self._bounds, request)
        except QueryError as error:
            names = possible_names(self._guard._caller.catalog.dialect, str(error))
            is_safe_to_show = error.is_about_query_text and not self._hidden.occur_in(names, known=sql)
            cause = str(error) if is_safe_to_show else error.kind
            feedback = f"The database could not run the query: {cause}."
            if _has_parameter(self._guard._caller.catalog.dialect, sql):
                feedback += " Nothing is bound to parameters, so write each value in the query."
            return Result(verdict, failure=str(error), feedback=feedback)
        if is_plan:
            screen = PlanScreen(self._decision(text).analyzed, self._guard._visible.catalog, sql)
            return Result(verdict, columns, [tuple(map(screen.screened, row)) for row in rows], truncated)
        return Result(verdict, columns, rows, truncated or len(rows) == self._guard._policy._max_rows)

    def _is_plan(self, allowed: str) -> bool:
        caller = self._guard._caller
        if "explain" not in self._guard._policy._lifted:
            return False
        return any(map(plans.is_plan, caller.engine.statements(allowed.encode())))

    def _may_run_as_login(self, confined: str) -> bool:
        """Only a text that reads what `export` does not grant may, as a mask, a condition or an aggregate can."""
        decision = self._decision(confined)
        if decision.unmet:
            refuse_role_dependence(confined, decision.analyzed, self._guard._caller.names[0])
        return bool(decision.unmet)

    def _may_leave_state(self, confined: str) -> bool:
        if not self._routines_leaving_state:
            return False
        return any(need.target.oid in self._routines_leaving_state for need in self._decision(confined).analyzed.needs)

    def _decision(self, confined: str) -> Decision:
        """Judge a confined text as the database will, by the role's grants alone."""
        caller = self._guard._caller._replace(rows=None)
        (decision,) = decide(caller, caller.engine.statements(confined.encode()))
        return decision


def _has_parameter(dialect: Dialect, sql: str) -> bool:
    tokens = (token for statement in outline.statements(dialect, sql.encode()) for token in statement)
    if dialect.is_postgres:
        return any(token.text[0] == "$" and token.text[1:].isdecimal() for token in tokens)
    return any(token.kind is outline.Kind.WORD and token.text[0] in "?:$@" for token in tokens)
