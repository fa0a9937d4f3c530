"""SELECT, VALUES and set operations."""

from collections.abc import Callable, Sequence

from sqlpolicy import rules
from sqlpolicy.access import calls, columns
from sqlpolicy.access.expressions import expand, outputs
from sqlpolicy.access.overloads import common
from sqlpolicy.access.resolver import Resolver
from sqlpolicy.access.scope import UNKNOWN, Output, Result, Scope
from sqlpolicy.access.sources import derived, from_clause
from sqlpolicy.catalog.needs import Extent, How, Need, Use
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.problems import NOWHERE, Problem, RefusedError
from sqlpolicy.sql import tree


def select(r: Resolver, node: tree.Select, outer: Scope) -> Result:
    scope = Scope(outer, from_clause(r, node.sources, outer))
    found = outputs(r, node.targets, scope)
    for clause in node.clauses:
        r.expression(clause, scope)
    for item in node.order:
        if not _names_output(r, item, found):
            r.expression(item, scope)
    for item in node.group:
        # Unlike ORDER BY, GROUP BY prefers an input column to an output of the same name.
        is_input = isinstance(item, tree.ColumnRef) and columns.is_input_column(item.name, scope)
        key = r.expression(item, scope) if is_input or not _names_output(r, item, found) else None
        if r.catalog.has_operators and key and key.oid:
            calls.apply_operator(r, ("=",), [key], NOWHERE)
    for lock in node.locks:
        _lock(r, lock, scope)
    return Result(found, [lock for source in scope.sources for lock in source.locks], scope.sources)


def _names_output(r: Resolver, item: tree.Expr, found: Sequence[Output]) -> bool:
    """Whether an item of ORDER BY or GROUP BY is an output column's bare name or number."""
    if isinstance(item, tree.Literal):
        if (
            item.type != "int4"
            or not isinstance(item.value, int)
            or item.value < 1
            or (item.value > len(found) and UNKNOWN not in found)
        ):
            r.report(rules.INVALID_STATEMENT, "the constant is not the number of an output column", item.at)
        return True
    if not isinstance(item, tree.ColumnRef) or item.qualifier:
        return False
    r.spend(len(found) // 8)
    origins = [each.origin for each in found if each.name == item.name]
    if any(origin is None or origin != origins[0] for origin in origins[1:]):
        r.report(
            rules.AMBIGUOUS_COLUMN,
            f"more than one output column is named {r.spell((item.name,))}",
            item.at,
            "give them different aliases",
        )
    return bool(origins)


def _lock(r: Resolver, lock: tree.RowLock, scope: Scope) -> None:
    sources = scope.sources
    if lock.of:
        sources = []
        for table in lock.of:
            named = [
                each for source in scope.sources for each in (*source.hidden, source) if (each.name,) == table.name
            ]
            if not named:
                message = f"{r.spell(table.name)} is not in FROM, so it cannot be locked"
                r.report(rules.UNKNOWN_TABLE, message, table.at)
            sources += named[:1]
    for source in sources:
        for relation, at in source.locks:
            lock_rows(r, relation, at)


def lock_rows(r: Resolver, relation: Relation, at: int) -> None:
    r.spend(1)
    r.needs.append(Need("UPDATE", relation, at, Extent.ANY, How.ROW_LOCK))
    r.analysis.uses.append(Use("ROW LOCK", relation, at))


def values(r: Resolver, node: tree.Values, outer: Scope) -> Result:
    scope = Scope(outer)
    rows = [row_outputs(r, row, scope) for row in node.rows]
    found = _stack(r, rows)
    for number, output in enumerate(found, 1):
        if output is not UNKNOWN:
            output.name = f"column{number}"
    if UNKNOWN in found:
        found = [*found[: found.index(UNKNOWN)], UNKNOWN]
    scope = Scope(outer, [derived(r, tree.Alias("*VALUES*"), found)])
    for item in (*node.clauses, *(each for each in node.order if not _names_output(r, each, found))):
        r.expression(item, scope)
    return Result(found)


def row_outputs(r: Resolver, row: Sequence[tree.Expr], scope: Scope) -> list[Output]:
    """The columns of one row of VALUES. There may be 100,000 rows, so those without stars take a short cut."""
    if any(isinstance(each, tree.Star | tree.Field) for each in row):
        return expand(r, row, scope)
    return [Output("?column?", r.expression(each, scope)) for each in row]


def _stack(r: Resolver, rows: Sequence[Sequence[Output]]) -> list[Output]:
    """The columns of rows that stand one above the other. The first row names them."""
    if any(UNKNOWN in row for row in rows):
        return [each if each is UNKNOWN else Output(each.name, None) for each in rows[0]]
    if len({len(row) for row in rows}) > 1:
        raise RefusedError(rules.INVALID_STATEMENT, "the rows or queries differ in their number of columns")
    return [
        Output(column[0].name, common(r.catalog, [each.type for each in column])) for column in zip(*rows, strict=True)
    ]


def set_operation(
    r: Resolver, node: tree.SetOperation, outer: Scope, on_first: Callable[[list[Output]], None] | None = None
) -> Result:
    """`on_first` is told the first branch's columns: a recursive CTE's later branches read them."""
    branches = [r.query(node.branches[0], outer).columns]
    if on_first:
        on_first(branches[0])
    branches += [r.query(branch, outer).columns for branch in node.branches[1:]]
    found = _stack(r, branches)
    for item in node.order:
        if _names_output(r, item, found):
            continue
        if UNKNOWN in found:
            columns.cannot_know(r, "ORDER BY", NOWHERE)
        elif isinstance(item, tree.ColumnRef) and not item.qualifier:
            name, known = r.spell((item.name,)), [r.spell((each.name,)) for each in found]
            message = f"the set operation has no output column {name}"
            r.analysis.problems.append(Problem(rules.UNKNOWN_COLUMN, message, item.at, "", name, known.copy))
        else:
            r.report(rules.INVALID_STATEMENT, "a set operation is ordered only by output names and numbers", NOWHERE)
    for clause in node.clauses:
        r.expression(clause, Scope(outer))
    return Result(found)
