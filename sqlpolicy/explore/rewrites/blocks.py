"""Finds each SELECT of a statement, with the tables and columns that its names refer to.

A name is left unresolved unless the parse tree alone makes certain what it refers to.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlpolicy.explore.plain_tables import PUBLIC, Column, Table, Tables
from sqlpolicy.explore.rewrites.outline import CTE, Name, Outline, find_nodes
from sqlpolicy.sql.postgres.labels import label
from sqlpolicy.sql.postgres.native import Node
from sqlpolicy.sql.postgres.nodes import descendants, untag

_CLAUSES = ("targetList", "whereClause", "groupClause", "havingClause", "windowClause", "sortClause", "distinctClause")


class Mention(NamedTuple):
    """A table's name where the statement reads or writes the table."""

    node: Node
    table: Table | None
    """This is None if the name is unknown or may refer to a WITH query."""
    first: int
    name_end: int
    last: int
    """The last token, counting the alias and its column list."""
    is_plain: bool
    """It may be given an alias, or be replaced by a subquery."""

    @property
    def name(self) -> Name:
        """The name that qualifies the table's columns: its alias, if it has one."""
        name: Name = self.node["alias"]["aliasname"] if "alias" in self.node else self.node["relname"]
        return name

    @property
    def is_renamed(self) -> bool:
        """Whether a list after the alias renames the columns, as in `users AS u (a, b)`."""
        return "colnames" in self.node.get("alias", ())


class Reference(NamedTuple):
    """A column reference whose table is certain. `first` and `last` are the numbers of its tokens."""

    first: int
    last: int
    clause: str
    source: Mention
    column: Column
    target: Node | None
    """The item of the select list that it lies in."""
    is_item: bool
    """The reference is a whole item of the select list, or of ORDER BY, GROUP BY or DISTINCT ON."""


@dataclass
class Block:
    """One SELECT, with the tables in its FROM and the column references outside its subqueries."""

    node: Node
    sources: list[Mention] = field(default_factory=list)
    joins: list[Node] = field(default_factory=list)
    is_plain: bool = True
    """FROM has tables only, and no join that merges or hides columns."""
    references: list[Reference] = field(default_factory=list)

    @property
    def targets(self) -> list[Node]:
        return [target["ResTarget"] for target in self.node.get("targetList", ())]

    @property
    def labels(self) -> list[str | int]:
        """The name of each output, or the position of the subquery whose first column gives the name."""
        return [target.get("name") or label(target["val"]) for target in self.targets]

    @property
    def has_star(self) -> bool:
        return any(is_star(target["val"]) for target in self.targets)

    @property
    def is_grouped(self) -> bool:
        return any(clause in self.node for clause in ("groupClause", "havingClause", "distinctClause"))


def is_star(value: Node) -> bool:
    fields = untag(value)[1]
    return "A_Star" in (fields.get("fields") or fields.get("indirection") or [{}])[-1]


def reference_parts(reference: Node) -> list[Name | None]:
    """Return the dotted parts of a column reference. None stands for a star."""
    return [part["String"]["sval"] if "String" in part else None for part in reference["fields"]]


def find_mentions(outline: Outline, tables: Tables) -> dict[int, Mention]:
    """Return the mentions by the token of the table's name. The names after FOR UPDATE OF are left out."""
    by_name = {(table.schema, table.name): table for table in tables}
    ctes = set(outline.find_names((CTE,)))
    locked = {
        node["relname"].at
        for locked_tables in outline.find_nodes("lockedRels")
        for node in find_nodes(locked_tables, "RangeVar")
    }
    mentions = {}
    for node in descendants(outline.tree):
        if "relname" not in node or node["relname"].at in locked:
            continue
        name = node["relname"]
        may_be_cte = "schemaname" not in node and name in ctes
        table = None if may_be_cte else by_name.get((node.get("schemaname", PUBLIC), name))
        last = name.at
        if alias := node.get("alias"):
            last = alias["aliasname"].at
            if "colnames" in alias:
                last = outline.closers[last + 1]
        # `ONLY users`, `TABLE users`, `users *` and `db.public.users` are not plain.
        is_plain = (
            "inh" in node
            and outline.keywords[node["location"] - 1] != "table"
            and outline.keywords[name.at + 1] != "*"
            and "catalogname" not in node
        )
        mentions[name.at] = Mention(node, table, node["location"], name.at, last, is_plain)
    return dict(sorted(mentions.items()))


def find_blocks(outline: Outline, mentions: dict[int, Mention]) -> list[Block]:
    """Return a block for each SELECT that has a FROM, in text order."""
    selects = (node for node in descendants(outline.tree) if node.get("op") == "SETOP_NONE" and "fromClause" in node)
    return sorted((_read_block(select, mentions) for select in selects), key=lambda block: _first_token(block.node))


def _first_token(node: Node) -> int:
    return min((child["location"] for child in descendants(node) if child.get("location", -1) >= 0), default=0)


def _read_block(node: Node, mentions: dict[int, Mention]) -> Block:
    block = Block(node)
    conditions: list[tuple[Node, list[Mention]]] = []

    def read_from_item(from_item: Node) -> list[Mention]:
        """Record the joins in an item of FROM, and return the tables whose names are visible outside it."""
        kind, fields = untag(from_item)
        if kind == "RangeVar":
            mention = mentions[fields["relname"].at]
            block.is_plain &= mention.table is not None and not mention.is_renamed
            return [mention]
        if kind != "JoinExpr":
            block.is_plain = False
            return []
        inside = read_from_item(fields["larg"]) + read_from_item(fields["rarg"])
        block.joins.append(fields)
        block.is_plain &= not any(field_name in fields for field_name in ("usingClause", "isNatural", "alias"))
        if "quals" in fields and fields["jointype"] != "JOIN_FULL":
            conditions.append((fields["quals"], inside))
        return [] if "alias" in fields else inside

    block.sources = [source for from_item in node["fromClause"] for source in read_from_item(from_item)]
    for condition, inside in conditions:
        block.references += _resolve_references(block, "quals", condition, inside)
    for clause in _CLAUSES:
        value = node.get(clause, [])
        expressions = value if isinstance(value, list) else [value]
        for expression in expressions:
            block.references += _resolve_references(block, clause, expression, block.sources)
    block.references = sorted(
        {reference.first: reference for reference in block.references}.values(), key=lambda reference: reference.first
    )
    return block


def _column_refs(tree: Any) -> Iterator[Node]:
    """Yield the column references outside subqueries and XML functions."""
    if isinstance(tree, dict):
        for key, child in tree.items():
            if key == "ColumnRef":
                yield child
            elif key != "SelectStmt" and not key.startswith("Xml"):  # XMLFOREST names its elements after columns.
                yield from _column_refs(child)
    elif isinstance(tree, list):
        for child in tree:
            yield from _column_refs(child)


def _resolve_references(block: Block, clause: str, expression: Node, sources: list[Mention]) -> Iterator[Reference]:
    """Yield the references in one item of a clause that can belong to only one of these tables."""
    target = expression.get("ResTarget")
    if target:
        whole = target["val"]
    elif "SortBy" in expression:
        whole = expression["SortBy"]["node"]
    else:
        whole = expression
    for node in _column_refs(expression):
        *qualifier, name = reference_parts(node)
        if name is None or len(qualifier) > 1 or not (qualifier or block.is_plain):
            continue
        if qualifier:
            owners = [source for source in sources if qualifier == [source.name]]
        else:
            owners = [source for source in sources if source.table and source.table.column(name)]
        if len(owners) != 1 or owners[0].is_renamed:
            continue
        owner = owners[0]
        if owner.table and (column := owner.table.column(name)):
            is_item = clause == "groupClause" or (whole.get("ColumnRef") is node and clause in _LISTS)
            yield Reference(node["location"], name.at, clause, owner, column, target, is_item)


_LISTS = ("targetList", "sortClause", "distinctClause")
