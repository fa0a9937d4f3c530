"""Recognises EXPLAIN of a query, and tells whether its plan would show something that the caller may not read.

A plan has estimates from the statistics of all rows, and the text of views, row policies and inlined functions.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlpolicy.analysis.record import AnalyzedStatement
from sqlpolicy.catalog import provided
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import AGGREGATE, Need
from sqlpolicy.catalog.objects import FIRST_USER_OID, Column, Relation, Routine
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.policy.checker import Caller
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.lower import QUERIES
from sqlpolicy.sql.postgres.statements import PostgresStatement
from sqlpolicy.sql.statement import Statement

_POSTGRES_OPTIONS = frozenset("analyze buffers costs format generic_plan memory summary timing verbose wal".split())
"""SETTINGS is left out, because it shows the server's configuration."""
_VERBOSE_OPTIONS = frozenset(("verbose", "extended", "codegen", "cost"))

_HIDDEN_ROWS = "a plan would tell of rows or values that may not be read, so run this query without EXPLAIN"
_HIDDEN_SOURCES = "a plan would show more than may be read, so run this query without EXPLAIN"
_HIDDEN_OUTPUTS = "a detailed plan may not be asked for here; use plain EXPLAIN"


class Explain(NamedTuple):
    """A statement that shows the plan of a query or a write."""

    is_plain: bool
    """Whether it shows only the plan. With ANALYZE it also runs the query."""
    is_verbose: bool
    """Whether the plan may list the columns of a table that the query does not use."""


def explain_of(statement: Statement) -> Explain | None:
    if not isinstance(statement, PostgresStatement):
        return _generic_explain(statement)
    if statement.tag != "ExplainStmt":
        return None
    tag, query = nodes.untag(statement.node["query"])
    options = nodes.options(statement.node)
    while "larg" in query:  # The INTO of a set operation is in its first SELECT.
        query = query["larg"]
    is_query = tag in QUERIES and "intoClause" not in query
    is_plain = is_query and options.keys() <= _POSTGRES_OPTIONS and not nodes.is_on(options.get("analyze", False))
    return Explain(is_plain, nodes.is_on(options.get("verbose", False)))


def _generic_explain(statement: Statement) -> Explain | None:
    from sqlpolicy.sql import commands

    if isinstance(statement, commands.GenericStatement) and (
        statement.keyword == "explain" or isinstance(statement.command, commands.Explain)
    ):
        words = {statement.keyword, *statement.explain_options}
        is_query = isinstance(statement.command, commands.Query | commands.Explain)
        return Explain(is_query and "analyze" not in words, not words.isdisjoint(_VERBOSE_OPTIONS))
    return None


def is_plan(statement: Statement) -> bool:
    """Whether the statement shows a query's plan, and runs nothing."""
    explain = explain_of(statement)
    return explain is not None and explain.is_plain


def disclosure(caller: Caller, analyzed: AnalyzedStatement) -> str:
    """Return why the caller may not see the plan, or "" if it may. The text names no object."""
    explain = explain_of(analyzed.statement)
    catalog, rights = analyzed.catalog, caller.settings.rights
    rules = caller.roles.row_rules(caller.names)  # `confine` judges as a caller whose own `rows` are None.
    needs = list(_with_views_needs(analyzed))
    tables = planned_tables(analyzed)
    for table in tables.values():
        if table.row_security or (rules and (table.oid in rules.tables or rules.masks(table.oid))):
            return _HIDDEN_ROWS
    for need, is_indirect in needs:
        target = need.target
        if isinstance(target, Relation) and need.privilege == "SELECT" and not rights.meets(need):
            # What the statement itself may not read is reported as such, unless it may be aggregated.
            if is_indirect or (isinstance(need.column, Column) and rights.has_column(AGGREGATE, target, need.column)):
                return _HIDDEN_SOURCES
        elif isinstance(target, Routine) and target.oid >= FIRST_USER_OID:
            if not _is_known(catalog, target) or (is_indirect and not rights.meets(need)):
                return _HIDDEN_SOURCES
        elif isinstance(target, Relation) and _shows_hidden_formula(rights, tables[target.oid], need):
            return _HIDDEN_SOURCES
    if explain and explain.is_verbose:
        named = (tables[need.target.oid] for need, _ in needs if isinstance(need.target, Relation))
        if not all(rights.has_column("SELECT", table, column) for table in named for column in table.columns):
            return _HIDDEN_OUTPUTS
    return ""


def planned_tables(analyzed: AnalyzedStatement) -> dict[int, Relation]:
    """The tables and views that the statement's plan may be about, with their partitions, by oid."""
    catalog = analyzed.catalog
    tables = {}
    for need, _ in _with_views_needs(analyzed):
        if isinstance(need.target, Relation) and need.target.oid not in tables:
            tables[need.target.oid] = catalog.get(Relation, need.target.oid) or need.target
            tables.update((child.oid, child) for child in catalog.descendants(need.target.oid))
    return tables


def _shows_hidden_formula(rights: Rights, table: Relation, need: Need) -> bool:
    """Whether the need is for a column that is generated from a hidden one. A plan has its expression in its place."""
    if not (isinstance(need.column, Column) and (need.column.generated or need.column.generated_from)):
        return False
    from sqlpolicy.policy.rows.declarations import generated_from_masked

    hidden = [column.number for column in table.columns if not rights.has_column("SELECT", table, column)]
    return any(column.number == need.column.number for column in generated_from_masked(table, hidden))


def _is_known(catalog: Catalog, routine: Routine) -> bool:
    """Whether the routine's body was analysed, or is no secret."""
    if provided.is_provided(catalog, routine):
        return True
    return routine.code is not None and not routine.code.is_unread and not is_declared(routine)


def is_declared(routine: Routine) -> bool:
    """Whether the policy's `functions` say what the routine needs, so that its body is not looked at."""
    return routine.declared or bool(routine.code and routine.code.replaces)


def _with_views_needs(analyzed: AnalyzedStatement) -> Iterator[tuple[Need, bool]]:
    """Yield each need, with whether it lies behind a view or a function. A view's owner may have left none recorded."""
    pending = [(need, bool(need.via)) for need in analyzed.needs]
    seen = set()
    for need, is_indirect in pending:
        yield need, is_indirect
        view = analyzed.catalog.get(Relation, need.target.oid)
        if view and view.view and view.kind == "view" and view.oid not in seen:
            seen.add(view.oid)
            pending += [(inner, True) for inner in view.view.analysis.needs]
