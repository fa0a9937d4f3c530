"""A checker of SQL in another dialect than PostgreSQL's, as a target. That dialect's engine gives the right verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from sqlpolicy.catalog.needs import Cause, Extent, Need
from sqlpolicy.catalog.objects import Schema
from sqlpolicy.explore.checkers import regressions
from sqlpolicy.explore.checkers.engines import Duckdb, Engine
from sqlpolicy.explore.checkers.planner import may_drop_a_subquery
from sqlpolicy.explore.checkers.policies import policy_with_grants
from sqlpolicy.explore.checkers.samples import is_of_plain_tables, narrowed
from sqlpolicy.explore.checkers.targets import SQLPOLICY, Outcome, Target, ask_process, errors_as_crashes
from sqlpolicy.explore.checkers.translation import (
    MAIN,
    MYSQL,
    create_statement,
    from_postgres,
    moved_to_public,
    table_name,
    to_postgres,
)
from sqlpolicy.explore.loop import DISCARDED
from sqlpolicy.explore.plain_tables import DELETE, ON_COLUMNS, PUBLIC, ROLE, Table, Tables
from sqlpolicy.explore.process import Process
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.policy import Policy, Verdict
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.generic import lexer

_ROW_IDS = ("rowid", "_rowid_", "oid", "_rowid")
_TRIALS = 3
"""A rule is tried on this many samples, and is used if the engine accepts most of the results."""


def is_on_purpose(verdict: Verdict, words: Sequence[object]) -> bool:
    """Tell whether sqlpolicy is deliberately stricter than the engine. `words` are the statement's, in lower case.

    In these cases the engine asks for no privilege, although the result reveals a column or rows are overwritten. They
    are USING, NATURAL, REPLACE, ON DUPLICATE KEY UPDATE and a DELETE over several tables.
    """
    unchecked = {"UPDATE"} if "duplicate" in words else set()
    if words[0] == "delete" and (words[1] != "from" or "using" in words[:6]):
        unchecked.add("SELECT")

    def is_deliberate(need: Need) -> bool:
        return need.cause in (Cause.USING, Cause.NATURAL, Cause.REPLACE) or need.privilege in unchecked

    def is_all_deliberate(unmet: Sequence[Need]) -> bool:
        """A table that is used only for its join columns is not reported to the engine's check at all."""
        tables = [need.target for need in unmet if is_deliberate(need)]
        return all(is_deliberate(need) or (need.column is Extent.ANY and need.target in tables) for need in unmet)

    return all(not refusal.problems and is_all_deliberate(refusal.unmet) for refusal in verdict._refused)


def _grants(dialect: Dialect, table: Table) -> dict[str, Any]:
    """Only MySQL and MariaDB have INSERT privileges on columns."""
    grants: dict[str, Any] = {
        privilege.lower(): [*map(dialect.quoted, columns)]
        for privilege in ON_COLUMNS
        if (columns := table.granted_columns(privilege))
    }
    if "insert" in grants and dialect.name not in MYSQL:
        grants["insert"] = "all"
    if table.may_delete:
        grants[DELETE.lower()] = "all"
    return grants


@lru_cache(maxsize=256)
def _policy(dialect: Dialect, tables: Tables) -> Policy:
    schemas = sorted({table.schema for table in tables} - {PUBLIC})
    script = [f"CREATE SCHEMA {dialect.quoted(schema)};" for schema in schemas]
    script += [create_statement(dialect, table, ["text"] * len(table.columns)) for table in tables]
    grants = {table_name(dialect, table): granted for table in tables if (granted := _grants(dialect, table))}
    settings = {"database": MAIN} if dialect.name in MYSQL else {}
    return policy_with_grants(dialect.name, "\n".join(script), grants, **settings)


def sqlpolicy_allows(dialect: Dialect, case: Case) -> bool | None:
    """Ask about a statement in the dialect's own spelling."""
    with errors_as_crashes():
        verdict = _policy(dialect, case.tables).check(case.sql, ROLE)
        if verdict.allowed or not verdict.findings:
            return True
        words = [token.key for token in lexer.tokens(dialect.name, case.sql.encode()) if token.key]
        return None if is_on_purpose(verdict, [*words, "", ""]) else False


class DialectTarget(Target):
    """Its cases are in PostgreSQL's spelling, and are respelled for the engine and for the checker."""

    def __init__(self, engine: Engine, process: Process | None) -> None:
        if process:
            super().__init__(process.name, lambda case: ask_process(process, regressions.question(case)), process)
        else:
            super().__init__(SQLPOLICY, partial(sqlpolicy_allows, engine.dialect))
        self._engine = engine

    def prepare(self, caller: Caller, case: Case) -> Case | str:
        """Return the case with the privileges that it needs, or the reason why it cannot be a sample."""
        engine = self._engine
        searched = [caller.catalog.existing(Schema, oid).name for oid in caller.path.searched]
        home = next((name for name in searched if any(table.schema == name for table in case.tables)), MAIN)
        tables = moved_to_public(case.tables, home)
        tables = tuple(table for table in tables if table.schema == PUBLIC or engine.has_schemas)
        case = narrowed(Case(to_postgres(engine.dialect, case.sql, tables, home), tables))
        if isinstance(engine, Duckdb):
            case = Case(case.sql, tuple(_with_types(table, engine.typed(table, home)) for table in case.tables))
        if (case.writes or case.locks) and (self.process or not engine.judges_writes):
            return "it writes or locks, and only reads are judged"
        if may_drop_a_subquery(case):
            return "the engine may drop a part of it unchecked"
        if not is_of_plain_tables(case) or any(reference[-1] in _ROW_IDS for reference in case.references):
            return "it depends on more than the columns of tables and views"
        return engine.with_needs(case) or f"{engine.dialect.title} rejects it"

    def choose_rules(self, cases: Iterable[Case]) -> None:
        """Find the rewrites that the engine has syntax for. One that it lacks would spoil each attempt with it."""
        shortest = sorted(cases, key=lambda case: len(case.sql))
        self.rules = []
        for rule in library.rules(unproven=True):
            probes = (library.compose(case, [rule]) for case in shortest)
            trials = list(islice((probe for probe in probes if probe.steps and probe.is_sound), _TRIALS))
            if 2 * sum(self._engine.allows(probe.case) is not None for probe in trials) > len(trials):
                self.rules.append(rule)

    def _spelled(self, case: Case) -> Case:
        return Case(from_postgres(self._engine.dialect, case), case.tables)

    def _judge(self, case: Case) -> Outcome:
        expected = self._engine.allows(case)
        return Outcome(DISCARDED) if expected is None else self.compare(self._spelled(case), expected)

    def record(self, case: Case) -> dict[str, Any]:
        return regressions.record(case) | {
            "sql": self._spelled(case).sql,
            "expected": "allow" if self._engine.allows(case) else "refuse",
            "dialect": self._engine.dialect.name,
        }


def _with_types(table: Table, types: list[str]) -> Table:
    return table.with_columns(replace(column, type=type_) for column, type_ in zip(table.columns, types, strict=True))
