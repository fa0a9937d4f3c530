"""The tables that a confined query reads, and for which of them the guard alone keeps the caller to its rows."""

from collections.abc import Iterable

from sqlpolicy.analysis.record import AnalyzedStatement
from sqlpolicy.catalog.needs import Cause, Need, Use
from sqlpolicy.catalog.objects import Relation, Routine, Schema
from sqlpolicy.catalog.term_operations import operands, subterms
from sqlpolicy.catalog.terms import And, AnyRow, Application, Exists, Opaque, Or, Term
from sqlpolicy.guard.drivers.base import ReadTables, TableName
from sqlpolicy.policy.checker import Caller, new_session
from sqlpolicy.policy.plans import is_declared
from sqlpolicy.problems import NOWHERE


def tables_read_by(caller: Caller, confined: AnalyzedStatement) -> ReadTables | None:
    """What a view reads as its owner is left out. What a declared function reads is not known."""
    if any(isinstance(need.target, Routine) and is_declared(need.target) for need in confined.needs):
        return None
    needs = [need for need in confined.needs if need.role is None]
    # The guard does not confine what a row policy reads, even if it confines the query's own read of that table.
    in_policies = _tables_of(need for need in needs if need.in_policy and need.cause is not Cause.OWN_ROW)
    return {**read_tables(caller, _tables_of(needs)), **{_name(caller, table): False for table in in_policies}}


def read_tables(caller: Caller, tables: Iterable[Relation]) -> ReadTables:
    return {_name(caller, table): _is_confined(caller, table) for table in tables}


def _tables_of(needs: Iterable[Need]) -> Iterable[Relation]:
    return {need.target.oid: need.target for need in needs if isinstance(need.target, Relation)}.values()


def _name(caller: Caller, table: Relation) -> TableName:
    return TableName(caller.catalog.existing(Schema, table.parent).name, table.name)


def _is_confined(caller: Caller, table: Relation) -> bool:
    """Whether the table has conditions, which let no more rows through if row security narrows their subqueries."""
    conditions = caller.rows.conditions(table.oid, "SELECT") if caller.rows else None
    if not conditions:
        return False
    from sqlpolicy.analysis.rows.stored import new_walk
    from sqlpolicy.policy.rows.terms import expression_term

    return all(
        _is_monotonic(caller, expression_term(new_walk(caller.catalog, {}, condition.search_path), condition, table))
        for alternative in conditions
        for condition in alternative
    )


def _is_monotonic(caller: Caller, condition: Term) -> bool:
    """Whether fewer rows in its subqueries can only make it false. That holds for EXISTS, and not for NOT EXISTS."""
    if isinstance(condition, And | Or | Exists | AnyRow):
        return all(_is_monotonic(caller, operand) for operand in operands(condition))
    return not any(_may_read_a_table(caller, part) for part in subterms(condition))


def _may_read_a_table(caller: Caller, term: Term) -> bool:
    """Whether the term itself is a subquery, or a call of a function that reads a table as its caller."""
    if isinstance(term, Application) and term.routine:
        body = new_session(caller).follow_use(Use("CALL", caller.catalog.existing(Routine, term.routine), NOWHERE))
        return bool(body.problems) or any(
            isinstance(need.target, Relation) and need.role is None for need in body.needs
        )
    return isinstance(term, Exists | AnyRow) or (isinstance(term, Opaque) and bool(term.references))
