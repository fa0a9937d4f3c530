"""Writes compact DDL of the tables that a role can see, for a model's prompt."""

from collections.abc import Iterator, Mapping
from itertools import filterfalse

from sqlpolicy.catalog.acl import PUBLIC
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.ddl import ColumnDefinition, KeyDefinition, create_table
from sqlpolicy.catalog.objects import FIRST_USER_OID, Column, EnumType, Relation, Schema
from sqlpolicy.guard.keys import Key
from sqlpolicy.guard.marks import Marks
from sqlpolicy.policy import aggregates
from sqlpolicy.policy.checker import Caller
from sqlpolicy.wording import join_words

_CONFINED = "confined: only this user's rows"
_MOST_LABELS = 30


def tables(visible: Caller) -> list[Relation]:
    """Returns the tables of the role's visible catalog, sorted by name and without the built-in ones.

    The tables that an extension opens to everyone, such as PostGIS's spatial_ref_sys, count as built in.
    """
    user_tables = (
        table for table in visible.catalog.all(Relation) if table.oid >= FIRST_USER_OID and table.kind == "table"
    )
    return sorted(filterfalse(_is_public_in_extension, user_tables), key=visible.catalog.spell)


def _is_public_in_extension(table: Relation) -> bool:
    return bool(table.extension) and PUBLIC in table.acl.holders.get("SELECT", ())


def ddl(visible: Caller, shown: list[Relation], keys: Mapping[int, list[Key]], real: Caller, marks: Marks) -> str:
    """Returns a line of CREATE TABLE for each shown table. `keys` is indexed by a table's oid."""
    catalog = visible.catalog
    shown_oids = {table.oid for table in shown}
    lines = []
    for table in shown:
        columns = [_column_definition(catalog, column) for column in _with_limits(real, marks, table)]
        table_keys = list(_key_definitions(visible, table, keys[table.oid], shown_oids))
        comment = "; ".join(filter(None, (_CONFINED if table.oid in marks.confined else "", table.comment)))
        lines.append(create_table(table_name(visible, table), columns, table_keys, comment) + "\n")
    return "".join(lines)


def _with_limits(real: Caller, marks: Marks, table: Relation) -> Iterator[Column]:
    """Yields the table's columns. The comment of one that is masked, or may only be aggregated, starts with that."""
    rights = real.settings.rights
    real_table = real.catalog.existing(Relation, table.oid)
    may_aggregate = aggregates.may_aggregate(real)
    masked = marks.masked_columns(real_table)
    for column in table.columns:
        limit = ""
        if column.name in masked:
            limit = "masked: not the real values"
        elif may_aggregate and aggregates.is_aggregate_only(rights, real_table, column):
            limit = "only as the whole argument of sum, avg or count"
            if real.roles.min_group_size > 1:
                limit += f", in groups of at least {real.roles.min_group_size} values"
        yield column._replace(comment="; ".join(filter(None, (limit, column.comment)))) if limit else column


def table_name(visible: Caller, table: Relation) -> str:
    """Returns the table's name, without its schema if the role's search path finds it in the creation schema."""
    catalog = visible.catalog
    if (
        catalog.search((Relation,), visible.path.searched, table.name) is table
        and table.parent == visible.path.creation
    ):
        return catalog.dialect.quote(table.name)
    schema = catalog.existing(Schema, table.parent)
    return f"{catalog.spell(schema)}.{catalog.dialect.quote(table.name)}" if schema.name else catalog.spell(table)


def _key_definitions(
    visible: Caller, table: Relation, keys: list[Key], shown_oids: set[int]
) -> Iterator[KeyDefinition]:
    """Yields the table's keys, except the foreign keys to a table that is not shown."""
    for key in keys:
        columns = _column_names(visible, table, key.columns)
        if not key.target:
            yield KeyDefinition(key.kind, columns)
        elif key.target in shown_oids:
            target = visible.catalog.existing(Relation, key.target)
            referenced = _column_names(visible, target, key.target_columns)
            yield KeyDefinition("FOREIGN KEY", columns, table_name(visible, target), referenced)


def _column_definition(catalog: Catalog, column: Column) -> ColumnDefinition:
    """Only SQLite allows a column without a type. Elsewhere a computed column is text, with a comment that says so."""
    name = catalog.dialect.quote(column.name)
    type_name = _type_name(catalog, column)
    if type_name or catalog.dialect.name == "sqlite":
        return ColumnDefinition(name, type_name, "; ".join(filter(None, (column.comment, _labels(catalog, column)))))
    text_type = "string" if catalog.dialect.name in ("bigquery", "databricks") else "text"
    return ColumnDefinition(name, text_type, f"real type unknown {column.comment}")


def _labels(catalog: Catalog, column: Column) -> str:
    """The labels of a column's enum, or "". Any role can list them, with `enum_range`."""
    enum = catalog.get(EnumType, catalog.base_type(column.type).element().oid) if column.type else None
    if not enum or not enum.labels:
        return ""
    quoted = ["'" + label.replace("'", "''") + "'" for label in sorted(enum.labels)]
    return f"values: {join_words(quoted, _MOST_LABELS)}"


def _type_name(catalog: Catalog, column: Column) -> str:
    spelled = catalog.spell_type(column.type)
    return column.type_text if spelled in ("", "?", "[]") else spelled


def _column_names(visible: Caller, table: Relation, numbers: tuple[int, ...]) -> list[str]:
    return [visible.catalog.dialect.quote(table.by_number[number].name) for number in numbers]
