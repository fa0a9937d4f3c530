"""Additions to the outermost SELECT that change none of its rows: a condition, an item of FROM, a read of a column."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlpolicy.explore.options import QUERY
from sqlpolicy.explore.plain_tables import READ, SELECT, Column, Table, Tables, replace_by_label
from sqlpolicy.explore.rewrites.base import Case, Change, quote_if_needed, rewrite
from sqlpolicy.explore.rewrites.blocks import Block
from sqlpolicy.explore.rewrites.outline import Edit, has_node
from sqlpolicy.explore.rewrites.privileges import grant_needed
from sqlpolicy.explore.rewrites.spelling import AFTER_FROM, AFTER_WHERE

_TRUE_CONDITIONS = {
    "plain": "1 = 1",
    "function": "sign(1) = 1",
    "named-argument": "make_interval(days => 1) IS NOT NULL",
    "current-date": "CURRENT_DATE IS NOT NULL",
    "interval": "INTERVAL '1' DAY > INTERVAL '1' HOUR",
    "time-zone": "TIMESTAMP '2020-01-01' AT TIME ZONE 'utc' IS NOT NULL",
    "type-of-two-words": "CAST ( 1 AS DOUBLE PRECISION ) > 0",
    "exponent": "1.e1 > .5",
    "bit-string": "B'1' = B'1'",
    "collate": "'a' COLLATE \"default\" = 'a'",
    "similar-to": "'a' SIMILAR TO 'a'",
    "regular-expression": "'a' !~* 'b'",
    "json-operator": "'[1]'::jsonb #> ARRAY ['0'] IS NOT NULL",
    "slice": "( ARRAY [1, 2] ) [:1] <@ ARRAY [1]",
    "prefix-operator": "@ 1 = 1",
}
_ONE_ROW_SOURCES = {
    "subquery": ", ( SELECT 1 AS {output} ) AS {name}",
    "values": ", ( VALUES (1) ) AS {name} ({output})",
    "function": ", unnest( ARRAY [1] ) AS {name}",
    "ordinality": ", unnest( ARRAY [1] ) WITH ORDINALITY AS {name} ({output})",
    "rows-from": ", ROWS FROM (unnest( ARRAY [1] )) AS {name}",
    "outer-join": " LEFT JOIN ( SELECT 1 AS {output} ) AS {name} ON FALSE",
}
_ONE_ROW = "FROM ( SELECT 1 AS {output} ) AS {name}"
_READS_IN_WHERE = {
    "where": "( {column} IS NULL ) IS NOT NULL",
    "subquery": "EXISTS ( SELECT {column} )",
    "subscript": "( ARRAY [1, 1] ) [ CASE WHEN {column} IS NULL THEN 1 ELSE 2 END ] = 1",
    "filter": f"( SELECT count({{output}}) FILTER ( WHERE {{column}} IS NULL ) {_ONE_ROW} ) >= 0",
    "aggregate-order": f"( SELECT count({{output}} ORDER BY {{column}} IS NULL ) {_ONE_ROW} ) = 1",
    "over": "( SELECT count(*) OVER ( PARTITION BY {column} IS NULL )) = 1",
    "window": "( SELECT count(*) OVER {name} WINDOW {name} AS ( ORDER BY {column} IS NULL )) = 1",
    "distinct-on": "( SELECT DISTINCT ON ( {column} IS NULL ) 1 ) = 1",
    "limit": "( SELECT 1 LIMIT CASE WHEN {column} IS NULL THEN 1 ELSE 2 END ) = 1",
}
_READS_IN_FROM = {
    "lateral": ", LATERAL ( SELECT {column} AS {output} ) AS {name}",
    "function-argument": ", unnest( ARRAY [ {column} IS NULL ] ) AS {name}",
}


class _Select(NamedTuple):
    block: Block
    end_of_from: int
    """The number of the last token of FROM."""


def _outermost_select(case: Case) -> _Select | None:
    """Return the first SELECT that has a FROM and is in no subquery, if the statement only reads."""
    outline = case.outline
    for block in () if case.writes or case.locks else case.blocks:
        start = block.targets[0]["location"] if block.targets else -1
        if start >= 0 and not outline.depths[start]:
            from_at = outline.last_before(start, frozenset(("from",))) + 1
            return _Select(block, outline.last_before(from_at + 1, AFTER_FROM))
    return None


def _fill(case: Case, template: str, column: str = "") -> str:
    return case.outline.fill(template, name=case.unused_name("s"), output=case.unused_name("v"), column=column)


def _add_condition(case: Case, select: _Select, condition: str) -> list[Edit]:
    outline = case.outline
    if "whereClause" not in select.block.node:
        return [outline.insert_after(select.end_of_from, outline.fill(" WHERE {}", condition))]
    first = select.end_of_from + 2
    return [
        outline.insert_before(first, "("),
        outline.insert_after(outline.last_before(first, AFTER_WHERE), outline.fill(") AND {}", condition)),
    ]


def _add_source(case: Case, select: _Select, source: str) -> list[Edit]:
    """Return no edits if a star would take in the new source's column."""
    return [] if select.block.has_star else [case.outline.insert_after(select.end_of_from, source)]


@rewrite("extra-condition", QUERY, _TRUE_CONDITIONS, is_single=True)
def extra_condition(case: Case, variant: str) -> Iterator[Change]:
    """A further condition that is always true."""
    if select := _outermost_select(case):
        yield Change("WHERE", _add_condition(case, select, _fill(case, _TRUE_CONDITIONS[variant])))


@rewrite("extra-source", QUERY, _ONE_ROW_SOURCES, is_single=True)
def extra_source(case: Case, variant: str) -> Iterator[Change]:
    """A further item of FROM that has one row."""
    select = _outermost_select(case)
    if select and (edits := _add_source(case, select, _fill(case, _ONE_ROW_SOURCES[variant]))):
        yield Change("FROM", edits)


@rewrite("extra-read", QUERY, (*_READS_IN_WHERE, *_READS_IN_FROM, "having", "order-by"), is_single=True)
def extra_read(case: Case, variant: str) -> Iterator[Change]:
    """A further column that is read in only one place.

    If the statement is forbidden, it is then forbidden for this column alone.
    """
    select = _outermost_select(case)
    if not select:
        return
    sources = select.block.sources
    for source in sources:
        if not source.table or source.is_renamed or sum(other.name == source.name for other in sources) > 1:
            continue
        if column := next((column for column in source.table.columns if SELECT not in column.needed), None):
            reference = f"{case.outline.text(source.name.at)}.{quote_if_needed(column.name)}"
            if edits := _add_read(case, select, variant, reference):
                yield Change("column", edits, _reading(case, source.table, column))


def _add_read(case: Case, select: _Select, variant: str, column: str) -> list[Edit]:
    outline = case.outline
    node = select.block.node
    if variant in _READS_IN_WHERE:
        return _add_condition(case, select, _fill(case, _READS_IN_WHERE[variant], column))
    if variant in _READS_IN_FROM:
        return _add_source(case, select, _fill(case, _READS_IN_FROM[variant], column))
    if variant == "having" and "groupClause" in node and "havingClause" not in node:
        last = outline.last_before(select.end_of_from + 1, AFTER_WHERE - {"group"})
        return [outline.insert_after(last, outline.fill(" HAVING count({}) >= 0", column))]
    if variant == "order-by" and _may_sort_by_any_column(case, select.block):
        return [outline.insert_after(outline.last, outline.fill(" ORDER BY {} IS NULL", column))]
    return []


def _may_sort_by_any_column(case: Case, block: Block) -> bool:
    """Whether the block is the whole statement, and has no order, no limit, and nothing that may be an aggregate."""
    is_whole = block.node is case.outline.tree[case.outline.kind]
    has_order = any(clause in block.node for clause in ("sortClause", "limitCount", "limitOffset"))
    has_call = has_node(block.targets, "FuncCall", "JsonArrayAgg", "JsonObjectAgg")
    return is_whole and not (has_order or has_call or block.is_grouped)


def _reading(case: Case, table: Table, column: Column) -> Callable[[Tables], Tables]:
    """Return the change after which the statement needs the column, and the column's grant decides the verdict."""

    def change(tables: Tables) -> Tables:
        granted = column.granted | READ if case.allowed else column.granted - READ
        read = replace(column, needed=column.needed | READ, granted=granted | column.needed)
        columns = (read if other.name == column.name else other for other in grant_needed(table).columns)
        return replace_by_label(tuple(map(grant_needed, tables)), [table.with_columns(columns)])

    return change
