"""Rewrites that qualify names, and that add or change aliases."""

from collections.abc import Iterator

from sqlpolicy.explore.options import QUERY
from sqlpolicy.explore.plain_tables import PUBLIC, SELECT, Column
from sqlpolicy.explore.rewrites.base import Case, Change, quote_if_needed, rewrite
from sqlpolicy.explore.rewrites.blocks import Block, Mention, Reference, is_star
from sqlpolicy.explore.rewrites.names import CAPTURING, NAMES, new_name
from sqlpolicy.explore.rewrites.outline import (
    ALIAS,
    FUNCTION,
    OF_COLUMNS,
    OF_TABLES,
    QUALIFIER,
    TABLE,
    Edit,
    Name,
    find_nodes,
)
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres.native import Node

PERMITTED_COLUMN, FORBIDDEN_COLUMN = "permitted column", "forbidden column"


def column_site(column: Column) -> str:
    """Return the site of a change to this column, which says whether the role may use it as the statement does."""
    return PERMITTED_COLUMN if column.needed <= column.granted else FORBIDDEN_COLUMN


def may_mean_an_output(block: Block, reference: Reference) -> bool:
    """Whether the column's bare name may refer to an output, which ORDER BY and DISTINCT ON look for first."""
    is_key = reference.is_item and reference.clause in ("sortClause", "distinctClause")
    has_unknown_labels = block.has_star or any(isinstance(label, int) for label in block.labels)
    return is_key and (has_unknown_labels or reference.column.name in block.labels)


@rewrite("qualify", QUERY, ("table", "column", "column-with-schema", "function", "less"))
def qualify(case: Case, variant: str) -> Iterator[Change]:
    """A name with more or less qualification."""
    outline = case.outline
    if variant == "table":
        for mention in case.mentions.values():
            if mention.table and "schemaname" not in mention.node:
                yield Change("table", [outline.insert_before(mention.first, f"{PUBLIC}.")])
    elif variant == "function":
        yield from _qualify_functions(case)
    else:
        for block in case.blocks:
            for reference in block.references:
                if edit := _requalify_column(case, block, reference, variant):
                    yield Change(outline.clauses[reference.first], [edit])


def _qualify_functions(case: Case) -> Iterator[Change]:
    """Put `pg_catalog.` before a function's name, unless the call may take a column out of a row, as `name(u)` does."""
    outline = case.outline
    for call in outline.find_nodes("FuncCall"):
        name = call["funcname"][0]["String"]["sval"]
        if not isinstance(name, Name) or name.part != FUNCTION or name == "unnest":
            continue
        if not any(table.column(name) for table in case.used_tables) and name not in outline.find_names(OF_COLUMNS):
            yield Change("function", [outline.insert_before(name.at, "pg_catalog.")])


def _requalify_column(case: Case, block: Block, reference: Reference, variant: str) -> Edit | None:
    """Return the edit that adds or removes a column's qualifier, if the reference then means the same column."""
    if may_mean_an_output(block, reference):
        return None
    outline = case.outline
    source = reference.source
    assert source.table
    is_qualified = reference.first != reference.last
    qualifier = "" if is_qualified else f"{outline.text(source.name.at)}."
    if variant == "column" and not is_qualified and sum(other.name == source.name for other in block.sources) == 1:
        return outline.insert_before(reference.first, qualifier)
    if variant == "column-with-schema" and "alias" not in source.node:
        return outline.insert_before(reference.first, f"{quote_if_needed(source.table.schema)}.{qualifier}")
    if variant == "less" and is_qualified and block.is_plain:
        owners = [other for other in block.sources if other.table and other.table.column(reference.column.name)]
        if len(owners) == 1:
            return outline.replace(reference.first, quote_if_needed(reference.column.name), reference.last)
    return None


@rewrite("table-alias", QUERY, NAMES, unproven=(CAPTURING,), is_single=True)
def table_alias(case: Case, variant: str) -> Iterator[Change]:
    """An alias for a table, or another name for an alias."""
    outline = case.outline
    new = new_name(case, variant, "t", case.is_free_for_a_table)
    if not new or case.has_long_references:
        return
    for name in dict.fromkeys(outline.find_names((ALIAS, TABLE))):
        if name in case.unqualified_names or name in case.implicit_names or name in outline.find_names(OF_COLUMNS):
            continue  # A function in FROM gives its column the name of its alias.
        unaliased = [
            mention for mention in case.mentions.values() if mention.name == name and "alias" not in mention.node
        ]
        if not unaliased and name not in outline.find_names((ALIAS,)):
            continue
        schemas = {mention.node.get("schemaname", PUBLIC) for mention in unaliased}
        if len(schemas) <= 1 and all(mention.is_plain for mention in unaliased):
            yield Change("table" if unaliased else "alias", _alias_edits(case, name, quote_if_needed(new), unaliased))


def _alias_edits(case: Case, old: str, new: str, unaliased: list[Mention]) -> list[Edit]:
    """Rename the aliases, the qualifiers and the names after FOR UPDATE OF, and give these tables the new alias."""
    outline = case.outline
    locked = [name for name in outline.find_names((TABLE,), old) if name.at not in case.mentions]
    edits = [outline.replace(name.at, new) for name in (*outline.find_names((ALIAS, QUALIFIER), old), *locked)]
    return edits + [outline.insert_after(mention.name_end, outline.fill(" AS {}", new)) for mention in unaliased]


@rewrite("column-alias", QUERY, NAMES, unproven=(CAPTURING,), is_single=True)
def column_alias(case: Case, variant: str) -> Iterator[Change]:
    """An alias for an output column."""
    outline = case.outline
    node = case.outline.tree[case.outline.kind]
    block = next((block for block in case.blocks if block.node is node), None)
    keys = {part["String"]["sval"] for part in _referenced_names(node, "sortClause", "groupClause", "distinctClause")}
    if block and (new := new_name(case, variant, "c", lambda name: name not in keys, own_columns=True)):
        for target, label in zip(block.targets, block.labels, strict=True):
            keeps_its_name = (
                "name" in target or is_star(target["val"]) or label in keys or (keys and isinstance(label, int))
            )
            if not keeps_its_name:
                last = outline.last_before(target["location"], frozenset((",", "from")))
                yield Change("output", [outline.insert_after(last, outline.fill(" AS {}", quote_if_needed(new)))])


def _referenced_names(node: Node, *clauses: str) -> Iterator[Node]:
    """Yield the names within the column references of these clauses."""
    references = find_nodes([node.get(clause, []) for clause in clauses], "ColumnRef")
    return (field for reference in references for field in reference["fields"] if "String" in field)


@rewrite("column-list", QUERY, ("plain", "exchanged"), is_single=True)
def column_list(case: Case, variant: str) -> Iterator[Change]:
    """A table's columns renamed by the list after its alias."""
    if case.writes or case.has_long_references or not may_rename_columns(case):
        return
    named = set(case.outline.find_names(OF_COLUMNS))
    for table in case.used_tables:
        spare = [column for column in table.columns if column.name not in named and _is_spare(case, column)]
        for column in table.columns:
            if column.name not in named or not is_only_a_column(case, column.name):
                continue
            new = case.unused_name("c") if variant == "plain" else _name_with_opposite_grant(column, spare)
            if new and (edits := _column_list_edits(case, column.name, new)):
                yield Change(column_site(column), edits)


def _is_spare(case: Case, column: Column) -> bool:
    """Whether the statement does not read the column, and nothing else in the statement has its name."""
    owners = [table for table in case.used_tables if table.column(column.name)]
    return SELECT not in column.needed and len(owners) == 1 and is_only_a_column(case, column.name)


def _name_with_opposite_grant(column: Column, spare: list[Column]) -> str:
    """Return a permitted column's name for a forbidden column, and the other way round, or an empty string."""
    return next((other.name for other in spare if (SELECT in other.granted) != (SELECT in column.granted)), "")


def _column_list_edits(case: Case, old: str, new: str) -> list[Edit]:
    """Exchange two column names, as in `users AS users (id, new)`. Return no edits if a table cannot take a list."""
    outline = case.outline
    owners = [table.name for table in case.used_tables if table.column(old)]
    if len(set(owners)) < len(owners):
        return []
    exchange = {old: new, new: old}
    edits = [outline.replace(name.at, quote_if_needed(new)) for name in outline.find_names(OF_COLUMNS, old)]
    for source in case.mentions.values():
        if source.node["relname"] not in owners:
            continue
        if not source.table or not source.is_plain or source.is_renamed:
            return []
        columns = ", ".join(POSTGRES.quote(exchange.get(name, name)) for name in source.table.names)
        alias = "" if "alias" in source.node else outline.fill(" AS {}", outline.text(source.name_end))
        edits.append(outline.insert_after(source.last, f"{alias} ({columns})"))
    return edits


def may_rename_columns(case: Case) -> bool:
    return not case.uses_rows and not case.has_unlisted_columns


def is_only_a_column(case: Case, name: str) -> bool:
    """Whether nothing in the statement but a column can have this name."""
    return name not in case.implicit_names and name not in case.outline.find_names(OF_TABLES)
