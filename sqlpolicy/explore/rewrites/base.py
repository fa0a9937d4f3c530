"""The `Rewrite` and `Change` records, and the `Case` that answers a rewrite's questions about a statement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from sqlpolicy.explore.plain_tables import PUBLIC, READ, SELECT, SYSTEM_NAMES, Column, Table, Tables, replace_table
from sqlpolicy.explore.rewrites import blocks
from sqlpolicy.explore.rewrites.blocks import Block, Mention
from sqlpolicy.explore.rewrites.outline import (
    FUNCTION,
    OF_COLUMNS,
    OF_TABLES,
    OTHER,
    OUTPUT,
    Edit,
    Name,
    Outline,
    find_nodes,
    outline_of,
)
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres.nodes import descendants

_SERVER_NAMES = SYSTEM_NAMES | {"excluded", "old", "new", "ordinality"}
"""These names can be used in a query that does not define them."""


@dataclass(frozen=True)
class Case:
    """A statement, and the database that it runs on."""

    sql: str
    tables: Tables

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.sql, self.tables))

    @cached_property
    def allowed(self) -> bool:
        """Whether the role has every privilege that the statement needs."""
        return all(table.has_needed_privileges for table in self.tables)

    @cached_property
    def outline(self) -> Outline:
        return outline_of(self.sql)

    @cached_property
    def mentions(self) -> dict[int, Mention]:
        return blocks.find_mentions(self.outline, self.tables)

    @cached_property
    def blocks(self) -> list[Block]:
        return blocks.find_blocks(self.outline, self.mentions)

    @cached_property
    def used_tables(self) -> list[Table]:
        """The tables that the statement may use."""
        named = {
            (mention.node.get("schemaname", PUBLIC), mention.node["relname"]) for mention in self.mentions.values()
        }
        return [table for table in self.tables if (table.schema, table.name) in named]

    @cached_property
    def unused_tables(self) -> list[Table]:
        return [table for table in self.tables if not any(table is used for used in self.used_tables)]

    @cached_property
    def references(self) -> list[list[Name | None]]:
        """The dotted parts of every column reference: `u.id` is ["u", "id"], and `u.*` is ["u", None]."""
        return [blocks.reference_parts(node) for node in self.outline.find_nodes("ColumnRef")]

    @cached_property
    def unqualified_names(self) -> set[str]:
        """The column references that are a single name. Such a name may also mean a table's whole row."""
        return {parts[0] for parts in self.references if len(parts) == 1 and parts[0]}

    @cached_property
    def implicit_names(self) -> set[str]:
        """The names that a column or a table may get without an alias, as `count(*)` gets `count`."""
        outline = self.outline
        names = {*outline.find_names((FUNCTION, OTHER)), *outline.keywords, *_SERVER_NAMES}
        names |= {f"column{number}" for number in range(1, 20)}
        names |= {node["sval"] for node in outline.find_nodes("String") if type(node.get("sval")) is str}
        return names

    @cached_property
    def writes(self) -> bool:
        return self.outline.has_node("InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt")

    @cached_property
    def locks(self) -> bool:
        return self.outline.has_node("lockingClause")

    @cached_property
    def has_long_references(self) -> bool:
        """Whether a column is written as `schema.table.column`, which stops working if the table gets an alias."""
        return any(len(parts) > 2 for parts in self.references)

    @cached_property
    def uses_rows(self) -> bool:
        """Whether the statement may use a row as one value, as in `to_jsonb(u)`, or take a field out of one."""
        outline = self.outline
        columns = self._known_column_names()
        return (
            self._has_star_in_expression()
            or not self.unqualified_names.isdisjoint(outline.find_names(OF_TABLES))
            # `u.f` may call the function f on the row, and `name(u)` may take a column out of it.
            or any(parts[-1] not in columns for parts in self.references if len(parts) > 1 and parts[-1])
            or not columns.isdisjoint(outline.find_names((FUNCTION,)))
            or any("A_Indices" not in step for steps in outline.find_nodes("indirection") for step in steps)
            # A table's name may be used as a type.
            or not set(outline.find_names((OTHER,))).isdisjoint(table.name for table in self.tables)
        )

    def _known_column_names(self) -> set[str]:
        """Return the names of the outputs, of the used tables' columns, and of the columns in alias lists."""
        names: set[str] = set(self.outline.find_names((OUTPUT,)))
        for table in self.used_tables:
            names.update(table.names)
        for alias_list in self.outline.find_nodes("colnames", "aliascolnames"):
            names.update(node["sval"] for node in find_nodes(alias_list, "String"))
        return names

    def _has_star_in_expression(self) -> bool:
        """Whether a star is anything but a whole item of a select list or RETURNING, as in `row_to_json(u.*)`."""
        queries = (node for node in descendants(self.outline.tree) if "op" in node or "exprs" in node)
        targets = (target for query in queries for target in query.get("targetList") or query.get("exprs") or ())
        values = [target["ResTarget"]["val"] for target in targets]
        listed_stars = sum("ColumnRef" in value and blocks.is_star(value) for value in values)
        return sum(parts[-1] is None for parts in self.references) > listed_stars

    @cached_property
    def has_unlisted_columns(self) -> bool:
        """Whether a function in FROM brings columns whose names are not in the text."""
        sources = self.outline.find_nodes("RangeFunction", "RangeTableFunc", "JsonTable")
        return any("colnames" not in source.get("alias", ()) for source in sources)

    @cached_property
    def common_syntax(self) -> list[str]:
        """The kinds of syntax in the statement that many unrelated rewrites bring in."""
        has_string = any(token[-1:] in ("'", "$") for token in self.outline.keywords)
        kinds = {"a string": has_string, "a function call": self.outline.has_node("FuncCall")}
        return [kind for kind, is_present in kinds.items() if is_present]

    @cached_property
    def has_natural_join(self) -> bool:
        return "natural" in self.outline.keywords

    def is_in_a_string(self, name: str) -> bool:
        """Whether a string constant contains the name. A function or a cast may look it up from there."""
        return any(name.lower() in token for token in self.outline.keywords if token[-1:] in ("'", "$"))

    def is_free_for_a_table(self, name: str) -> bool:
        return (
            name not in self.implicit_names
            and name not in self.unqualified_names
            and name not in self.outline.find_names(OF_TABLES)
        )

    def is_free_for_a_column(self, name: str) -> bool:
        taken = name in self.implicit_names or name in self.outline.find_names(OF_COLUMNS)
        return not taken and not any(table.column(name) for table in self.used_tables)

    def unused_name(self, stem: str) -> str:
        """Return a name such as `c1` that neither the statement nor the database has."""
        return next(name for number in range(1, 999) if (name := f"{stem}{number}") not in self._taken_names)

    @cached_property
    def _taken_names(self) -> set[str]:
        return {*self.outline.names.values(), *(name for table in self.tables for name in (table.name, *table.names))}


class Change(NamedTuple):
    """One application of a rewrite: edits to the text, and a function that returns the changed tables."""

    site: str
    """The kind of place where the change is made, such as "WHERE" or "in a subquery"."""
    edits: Sequence[Edit] = ()
    tables: Callable[[Tables], Tables] | None = None


@dataclass(frozen=True)
class Rewrite:
    """A kind of change. `changes` lists the places where one of its variants applies to a case."""

    name: str
    scope: str
    summary: str
    variants: tuple[str, ...]
    """The plainest variant comes first."""
    changes: Callable[[Case, str], Iterable[Change]]
    is_single: bool = False
    """Only one of its changes can be made at a time."""
    keeps_tree: bool = False
    """It changes only the spelling, so the parse tree must stay the same."""
    by_site: bool = False
    """The weaknesses that it finds are told apart by the site of the change, and not by the variant."""
    unproven: tuple[str, ...] = ()
    """These variants may change the meaning, so only a server can vouch for them."""


def rewrite(
    name: str, scope: str, variants: Iterable[str], *, unproven: tuple[str, ...] = (), **traits: bool
) -> Callable[[Callable[[Case, str], Iterator[Change]]], Rewrite]:
    """Return a decorator that makes a `Rewrite`. The first line of the function's docstring is the summary."""

    def decorate(changes: Callable[[Case, str], Iterator[Change]]) -> Rewrite:
        summary = (changes.__doc__ or name).splitlines()[0].rstrip(".")
        return Rewrite(name, scope, summary, (*variants, *unproven), changes, unproven=unproven, **traits)

    return decorate


def replacing_table(old: Table, new: Table) -> Callable[[Tables], Tables]:
    return lambda tables: replace_table(tables, old, new)


def reading_all_columns(table: Table) -> Callable[[Tables], Tables]:
    """Return the change to the tables for a rewrite that makes the statement read every column of this table.

    The columns that were not needed before are granted, so that the verdict stays the same.
    """

    def mark_read(column: Column) -> Column:
        if SELECT in column.needed:
            return column
        return replace(column, needed=column.needed | READ, granted=column.granted | READ)

    return lambda tables: tuple(
        other.with_columns(map(mark_read, other.columns)) if other.label == table.label else other for other in tables
    )


def quote_if_needed(name: str) -> str:
    """Return the name as SQL, without quotes where that is possible."""
    is_plain = name[0] not in "0123456789$" and all(
        char.islower() or char in "0123456789_$" or char > "\x7f" for char in name
    )
    is_plain = is_plain and name not in POSTGRES.reserved and name not in _PARTLY_RESERVED
    return name if is_plain else POSTGRES.quoted(name)


_PARTLY_RESERVED = frozenset(
    """between bigint bit boolean char character coalesce day dec decimal escape exists extract filter float greatest
    grouping hour inout int integer interval json least minute month national nchar none normalize nullif numeric out
    over overlay position precision real row second set setof smallint substring time timestamp treat trim values
    varchar varying within without year""".split()
)
"""These keywords may name a column in some places and not in others."""
