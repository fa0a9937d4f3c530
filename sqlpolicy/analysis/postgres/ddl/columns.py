"""A table's columns: defining, adding and changing them, in the table and in those that inherit from it."""

from collections.abc import Iterable
from typing import Any

from sqlpolicy.analysis.postgres.ddl import creation, lookup, stored_expressions
from sqlpolicy.analysis.state import State, invalid
from sqlpolicy.catalog.needs import Analysis, Cause, Extent, Need
from sqlpolicy.catalog.objects import SYSTEM_COLUMNS, Column, Relation
from sqlpolicy.catalog.special_functions import SEQUENCE_FUNCTIONS
from sqlpolicy.catalog.types import SERIALS, Type
from sqlpolicy.problems import NOWHERE
from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.native import Node

_SEQUENCE_COLUMNS = (
    Column(1, "last_value", Type("int8")),
    Column(2, "log_cnt", Type("int8")),
    Column(3, "is_called", Type("bool")),
)
_SERIAL_TYPES = {name: Type(base) for name, base in SERIALS.items()}
_MAX_COLUMNS = 1600


class _IdentityDefault(Analysis):
    """The default of an identity column, which needs no privilege on its sequence."""


def append(columns: dict[str, Column], column: Column, at: int = NOWHERE) -> None:
    """Add a column to those of a new table. An inherited column merges with another of the same name."""
    earlier = columns.get(column.name)
    if earlier and earlier.local and column.local:
        raise invalid(f"column {column.name} is defined twice", at, "duplicate_column")
    if len(columns) >= _MAX_COLUMNS:
        raise limits.exceeded("columns in a table", _MAX_COLUMNS, at)
    if earlier:
        columns[column.name] = earlier._replace(
            local=earlier.local or column.local, default=column.default or earlier.default
        )
    else:
        number = len(columns) + 1
        columns[column.name] = column if column.number == number else column._replace(number=number)


def from_definition(state: State, node: Node, number: int = 0) -> Column:
    """The column that a ColumnDef defines, as yet without its default."""
    type_ = _serial_base_type(node)
    if not type_:
        type_ = lookup.data_type(state, node["typeName"])
        lookup.need_type_usage(state, type_, nodes.position(node))
    return Column(number, node["colname"], type_)


def _serial_base_type(node: Node) -> Type | None:
    """The integer type behind a `serial` or `bigserial` column. None for any other column."""
    names = node["typeName"]["names"] if "typeName" in node else []
    return _SERIAL_TYPES.get(nodes.strings(names)[0]) if len(names) == 1 else None


def update(state: State, table: Relation, name: str, /, **changes: Any) -> Relation:
    """Replace some fields of the named column, and return the changed table."""
    table = state.current(table)
    return _replace_columns(state, table, [lookup.column(state, table, name)._replace(**changes)])


def _replace_columns(state: State, table: Relation, changed: list[Column]) -> Relation:
    """Put columns in the place of those with the same numbers. Either all are system columns, or none is."""
    by_number = {column.number: column for column in changed}
    field = "columns" if changed[0].number > 0 else "system_columns"
    columns = [by_number.get(column.number, column) for column in getattr(table, field)]
    return state.change(table, **{field: tuple(columns)})


def set_defaults(state: State, table: Relation, definitions: Iterable[Node]) -> None:
    """Give existing columns the default, sequence or generation expression of their ColumnDefs.

    The table is changed only once, because each change takes time in proportion to its columns.
    """
    table = state.current(table)
    changed = []
    try:
        for node in definitions:
            if fields := _default_fields(state, table, node):
                changed.append(lookup.column(state, table, node["colname"])._replace(**fields))
    finally:  # If a failure only leaves a gap, the table stays, and so must the defaults before the one that failed.
        if changed:
            _replace_columns(state, table, changed)


def _default_fields(state: State, table: Relation, node: Node) -> dict[str, Any]:
    """The values that a ColumnDef gives a column's `default` and `generated`. Any sequence for it is created."""
    fields: dict[str, Any] = {}
    if _serial_base_type(node):
        sequence = _create_owned_sequence(state, table, node["colname"])
        privilege, *others = SEQUENCE_FUNCTIONS["nextval"]
        fields["default"] = Analysis([Need(privilege, sequence, NOWHERE, Extent.OBJECT, Cause.CALL, tuple(others))])
    for constraint in nodes.children(node, "constraints"):
        if constraint["contype"] == "CONSTR_DEFAULT":
            fields["default"] = stored_expressions.expression(state, [constraint["raw_expr"]])
        elif constraint["contype"] == "CONSTR_GENERATED":
            fields["default"] = stored_expressions.row_expression(state, table, [constraint["raw_expr"]])
            fields["generated"] = True
        elif constraint["contype"] == "CONSTR_IDENTITY":
            fields["default"] = _identity_default(state, table, node["colname"], constraint)
    return fields


def make_identity(state: State, table: Relation, name: str, constraint: Node) -> None:
    """Make the column an identity column, which draws from a new sequence without any privilege on it."""
    update(state, table, name, default=_identity_default(state, table, name, constraint))


def _identity_default(state: State, table: Relation, name: str, constraint: Node) -> Analysis:
    sequence_name = nodes.options(constraint).get("sequence_name")
    if sequence_name and len(nodes.dotted_name(sequence_name)) > 1:
        creation.schema_for(state, nodes.dotted_name(sequence_name))
    _create_owned_sequence(state, table, name, nodes.dotted_name(sequence_name)[-1] if sequence_name else None)
    return _IdentityDefault()


def _create_owned_sequence(state: State, table: Relation, column: str, name: str | None = None) -> Relation:
    """Create the sequence of a serial or identity column."""
    creation.need_create_in(state, table.parent)
    number = lookup.column(state, state.current(table), column).number
    name = name or creation.choose_name(state, table, (column,), "seq")
    fields = creation.new_object_fields(state, "sequence", table.parent, name)
    fields["owner"] = table.owner
    return state.put(_sequence(fields, (table.oid, number)))


def new_sequence(state: State, schema: int, name: str) -> Relation:
    return state.put(_sequence(creation.new_object_fields(state, "sequence", schema, name), None))


def _sequence(fields: creation.ObjectFields, owned_by: tuple[int, int] | None) -> Relation:
    return Relation(
        **fields, kind="sequence", columns=_SEQUENCE_COLUMNS, system_columns=SYSTEM_COLUMNS, owned_by=owned_by
    )


def add(state: State, table: Relation, node: Node) -> None:
    """ADD COLUMN, in the table and in each descendant that lacks the column."""
    column = from_definition(state, node)
    _append_to_table(state, table, column)
    set_defaults(state, table, [node])
    column = state.current(table).by_name[column.name]
    if column.default:
        state.evaluate(column.default)
    for child in list(state.inheritance_tree(table))[1:]:
        if column.name not in child.by_name:
            _append_to_table(state, state.need_ownership(child), column._replace(local=False))


def _append_to_table(state: State, table: Relation, column: Column) -> None:
    table = state.current(table)
    if table.last_number >= _MAX_COLUMNS:
        raise limits.exceeded("columns in a table", _MAX_COLUMNS)
    number = table.last_number + 1
    state.change(table, columns=(*table.columns, column._replace(number=number)), last_number=number)


def rename(state: State, table: Relation, old: str, new: str) -> None:
    """RENAME COLUMN, in the table and in all its descendants."""
    lookup.column(state, table, old)
    if not state.loading and is_inherited(state, table, old):
        raise invalid(f"{state.catalog.describe(table)} inherits the column, so it cannot be renamed there")
    for member in state.inheritance_tree(table):
        if member.any_column(new):
            raise invalid(
                f"{state.catalog.describe(member)} already has a column {state.catalog.dialect.quote(new)}",
                condition="duplicate_column",
            )
        update(state, state.need_ownership(member), old, name=new)


def is_inherited(state: State, table: Relation, name: str) -> bool:
    return any(name in state.catalog.existing(Relation, parent).by_name for parent in table.parents)


def is_identity(column: Column) -> bool:
    return isinstance(column.default, _IdentityDefault)
