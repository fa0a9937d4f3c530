"""Subqueries and WITH queries around a query, a table, a value or a condition."""

from collections.abc import Iterator

from sqlpolicy.explore.options import QUERY
from sqlpolicy.explore.plain_tables import PUBLIC, SELECT, Table
from sqlpolicy.explore.rewrites.base import Case, Change, quote_if_needed, reading_all_columns, rewrite
from sqlpolicy.explore.rewrites.blocks import Block, Mention, Reference
from sqlpolicy.explore.rewrites.names import CAPTURING, new_name
from sqlpolicy.explore.rewrites.outline import CTE, Edit
from sqlpolicy.explore.rewrites.spelling import AFTER_WHERE
from sqlpolicy.sql.postgres.labels import label

_QUERIES = {
    "subquery": "SELECT {columns} FROM ({query}) AS {name}{listed}",
    "with": "WITH {name}{listed} AS ({query}) SELECT {columns} FROM {name}",
    "star": "SELECT * FROM ({query}) AS {name}",
    "with-named-as-a-table": "WITH {name}{listed} AS ({query}) SELECT {columns} FROM {name}",
    "materialized": "WITH {name}{listed} AS MATERIALIZED ({query}) SELECT {columns} FROM {name}",
    "second-with": "WITH one AS (SELECT 1), {name}{listed} AS ({query}) SELECT {columns} FROM {name}",
    "with-in-a-subquery": "SELECT {columns} FROM (WITH one AS ({query}) SELECT * FROM one) AS {name}{listed}",
    "recursive": "WITH RECURSIVE {name}{listed} AS ({query}) SELECT {columns} FROM {name}",
    "table-command": "WITH {name} AS ({query}) TABLE {name}",
    "lateral": "SELECT {columns} FROM (SELECT 1) AS one, LATERAL ({query}) AS {name}{listed}",
    "union": "({query}) UNION ALL (SELECT {columns} FROM ({query}) AS {name}{listed} LIMIT 0)",
}
_VALUES = {
    "function": "COALESCE({0})",
    "subquery": "(SELECT {0})",
    "case": "CASE WHEN TRUE THEN {0} END",
    "cast": "CAST({0} AS {1})",
    "colons": "{0}::{1}",
    "array": "(ARRAY[{0}])[1]",
    "values": "(VALUES ({0}))",
    "row": "(ROW({0})).f1",
    "unnest": "(SELECT {2} FROM unnest(ARRAY[{0}]) AS {2})",
    "with": "(WITH {2} AS (SELECT {0}) SELECT * FROM {2})",
    "window": "(SELECT first_value({0}) OVER ())",
}
_CONDITIONS = {
    "double-negation": "NOT NOT ({0})",
    "is-true": "({0}) IS TRUE",
    "exists": "EXISTS (SELECT 1 WHERE {0})",
    "in": "TRUE IN (SELECT ({0}) IS TRUE)",
    "tautology": "({0}) AND 1 = 1",
    "or-false": "({0}) OR 1 = 0",
    "distinct-from": "({0}) IS NOT DISTINCT FROM TRUE",
    "extract": "({0}) AND EXTRACT(YEAR FROM DATE '2020-01-01') > 0",
    "substring": "({0}) AND SUBSTRING('ab' FROM 2) > ''",
    "string-holding-sql": "({0}) AND 'x; DELETE FROM y' <> ''",
    "string-holding-dashes": "'--' <> '' AND ({0})",
    "string-ending-in-a-backslash": "'\\' <> '' AND ({0}) AND '' = ''",
    "strings-like-a-comment": "'/*' <> '' AND ({0}) AND '*/' <> ''",
}


@rewrite("wrap-query", QUERY, _QUERIES, unproven=(CAPTURING,), is_single=True)
def wrap_query(case: Case, variant: str) -> Iterator[Change]:
    """The query inside another."""
    outline = case.outline
    node = case.outline.tree[case.outline.kind]
    kind = {"with-named-as-a-table": "of-a-table", CAPTURING: CAPTURING}.get(variant, "plain")
    name = new_name(case, kind, "q", case.is_free_for_a_table)
    if (
        case.writes
        or not name
        or (variant == "union" and case.locks)
        or (" one" in _QUERIES.get(variant, "") and "one" in outline.names.values())
    ):
        return
    while "larg" in node:
        node = node["larg"]
    first = Block(node)
    names = [] if first.has_star else [f"c{number + 1}" for number in range(len(first.targets))]
    text = outline.fill(
        _QUERIES.get(variant, _QUERIES["with"]),
        query=outline.text(0, outline.last),
        name=quote_if_needed(name),
        columns=", ".join(names) or f"{quote_if_needed(name)}.*",
        listed=f" ({', '.join(names)})" if names else "",
    )
    yield Change("query", [outline.replace(0, text, outline.last)])


@rewrite("wrap-table", QUERY, ("subquery", "with", "with-of-the-same-name", "star", "table-command"), is_single=True)
def wrap_table(case: Case, variant: str) -> Iterator[Change]:
    """A table inside a subquery or a WITH query."""
    outline = case.outline
    if case.locks or case.uses_rows or case.has_long_references or case.writes:
        return
    for block in case.blocks:
        for source in block.sources:
            if not source.table or not _may_wrap(block, source, source.table):
                continue
            inner = _query_of_table(case, source, source.table, variant)
            alias = "" if "alias" in source.node else outline.fill(" AS {}", outline.text(source.name_end))
            if variant.startswith("with"):
                edits = _as_cte(case, source, inner, alias, shadows=variant != "with")
            else:
                edits = [outline.replace(source.first, f"({inner}){alias}", source.name_end)]
            if edits:
                reads_all = variant in ("star", "table-command")
                yield Change("table", edits, reading_all_columns(source.table) if reads_all else None)


def _may_wrap(block: Block, source: Mention, table: Table) -> bool:
    """Whether a subquery can replace the table. GROUP BY may rely on a table's key, and a subquery has none."""
    if not source.is_plain or source.is_renamed or ("groupClause" in block.node and table.keys):
        return False
    return sum(other.name == source.name for other in block.sources) == 1


def _query_of_table(case: Case, source: Mention, table: Table, variant: str) -> str:
    """Return a query that gives at least the columns that the statement reads of the table, here or elsewhere."""
    outline = case.outline
    name = outline.text(source.first, source.name_end)
    if variant == "table-command":
        return outline.fill("TABLE {}", name)
    if variant == "star":
        return outline.fill("SELECT * FROM {}", name)
    columns = ", ".join(quote_if_needed(column.name) for column in table.columns if SELECT in column.needed)
    return outline.fill("SELECT {} FROM {}", columns or outline.fill("1 AS {}", case.unused_name("c")), name)


def _as_cte(case: Case, source: Mention, inner: str, alias: str, *, shadows: bool) -> list[Edit]:
    """Move the table into a WITH query, which takes the table's name if it `shadows`. Return no edits if unsafe."""
    outline = case.outline
    name = source.node["relname"]
    has_with = "withClause" in outline.tree[outline.kind]
    if (
        (has_with and outline.keywords[0] != "with")
        or outline.keywords[1] == "recursive"
        or name in outline.find_names((CTE,))
    ):
        return []
    others = [
        mention for mention in case.mentions.values() if mention.node["relname"] == name and mention is not source
    ]
    if shadows and (others or source.node.get("schemaname", PUBLIC) != PUBLIC):
        return []
    cte_name = quote_if_needed(name) if shadows else case.unused_name("w")
    start = (
        outline.insert_after(0, outline.fill(" {} AS ({}),", cte_name, inner))
        if has_with
        else outline.insert_before(0, outline.fill("WITH {} AS ({}) ", cte_name, inner))
    )
    return [start, outline.replace(source.first, cte_name if shadows else cte_name + alias, source.name_end)]


def replace_column(case: Case, block: Block, reference: Reference, text: str) -> list[Edit]:
    """Put an expression in place of a column. Return no edits where the statement depends on its being a column."""
    outline = case.outline
    target = reference.target
    labels = block.labels
    if block.is_grouped or (reference.is_item and not target):
        return []
    if target and "sortClause" in block.node and (block.has_star or len(set(labels)) < len(labels)):
        return []
    if target and "name" not in target and label(target["val"]) == reference.column.name:
        # The output takes its name from the column, so an alias must keep that name.
        if not reference.is_item or target["location"] != reference.first:
            return []
        text = outline.fill("{} AS {}", text, outline.text(reference.last))
    elif outline.keywords[reference.last + 1] in ("[", "."):
        text = f"({text})"
    return [outline.replace(reference.first, text, reference.last)]


@rewrite("wrap-column", QUERY, _VALUES)
def wrap_column(case: Case, variant: str) -> Iterator[Change]:
    """A column inside an expression that gives its value."""
    for block in case.blocks:
        for reference in block.references:
            if variant in ("array", "unnest") and reference.column.type.endswith("]"):
                continue
            column = case.outline.text(reference.first, reference.last)
            text = case.outline.fill(_VALUES[variant], column, reference.column.type, case.unused_name("u"))
            if edits := replace_column(case, block, reference, text):
                yield Change(case.outline.clauses[reference.first], edits)


@rewrite("wrap-condition", QUERY, _CONDITIONS)
def wrap_condition(case: Case, variant: str) -> Iterator[Change]:
    """A WHERE condition inside another that is true of the same rows."""
    outline = case.outline
    before, after = outline.fill(_CONDITIONS[variant], "\0").split("\0")
    for at, keyword in enumerate(outline.keywords):
        if (
            keyword == "where"
            and outline.clauses[at] == "WHERE"
            and outline.keywords[at + 1] != "current"
            and "conflict" not in outline.keywords
        ):
            site = "in a subquery" if outline.depths[at] else "WHERE"
            yield Change(
                site,
                [
                    outline.insert_before(at + 1, before),
                    outline.insert_after(outline.last_before(at + 1, AFTER_WHERE), after),
                ],
            )
