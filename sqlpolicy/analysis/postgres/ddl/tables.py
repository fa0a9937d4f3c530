"""CREATE TABLE and CREATE SEQUENCE."""

from sqlpolicy.analysis.postgres.ddl import columns, constraints, creation, lookup, stored_expressions
from sqlpolicy.analysis.state import State, invalid
from sqlpolicy.catalog.needs import Analysis
from sqlpolicy.catalog.objects import SYSTEM_COLUMNS, Column, Constraint, Index, Relation, Schema
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.native import Node
from sqlpolicy.sql.tree import Name

# These are the bits of the INCLUDING options of a LIKE clause.
_LIKE_CONSTRAINTS = 4
_LIKE_DEFAULTS = 8
_LIKE_GENERATED = 16
_LIKE_IDENTITY = 32
_LIKE_INDEXES = 64


def create_table(state: State, node: Node, kind: str = "table") -> None:
    name = node["relation"]["relname"]
    at = nodes.position(node["relation"])
    schema = creation.schema_for_relation(state, node["relation"])
    if not creation.check_name_is_free(state, Relation, schema, name, node, at):
        return
    parents = [
        state.need_ownership(lookup.relation(state, range_var), nodes.position(range_var))
        for range_var in nodes.children(node, "inhRelations")
    ]
    if "ofTypename" in node:  # A typed table follows its type as a child follows its parent.
        parents.append(lookup.relation_named(state, nodes.strings(node["ofTypename"]["names"]), at))
        lookup.need_type_usage(state, parents[-1].type, at)
    elements = [nodes.untag(element) for element in node.get("tableElts", ())]
    likes = [
        (_like_source(state, clause), clause.get("options", 0)) for tag, clause in elements if tag == "TableLikeClause"
    ]
    table_columns = _collect_columns(state, parents, elements, likes)
    declared: list[tuple[Node, Name]] = []
    for tag, element in elements:
        if tag == "ColumnDef" and "constraints" in element:
            declared += constraints.column_constraints(element)
        elif tag == "Constraint":
            declared.append((element, ()))
    not_null = constraints.not_null_names(declared)
    table = state.put(
        Relation(
            **creation.new_object_fields(state, "table", schema, name),
            kind=kind,
            columns=table_columns,
            system_columns=SYSTEM_COLUMNS,
            last_number=len(table_columns),
            parents=tuple(parent.oid for parent in parents),
            not_null=frozenset([column.number for column in table_columns if column.name in not_null]),
            partitioned="partspec" in node,
            drops_at_commit=node.get("oncommit") == "ONCOMMIT_DROP",
        )
    )
    columns.set_defaults(state, table, [element for tag, element in elements if tag == "ColumnDef"])
    if "partbound" in node:
        constraints.copy_indexes(state, parents[0], table)
    constraints.add_all(state, table, declared)
    for source, options in likes:
        _copy_parts(state, source, table, options)
    if "partspec" in node:
        constraints.add_partition_key(state, table, node["partspec"])
    if not state.loading and (any(options for _, options in likes) or _has_attachments(state, table)):
        state.need("USAGE", state.catalog.existing(Schema, schema), at)


def _has_attachments(state: State, table: Relation) -> bool:
    """Whether the table has a foreign key, an index or a sequence.

    The server adds those with further statements, which look the new table up by name and so need USAGE on its schema.
    """
    catalog = state.catalog
    foreign_keys = [constraint for constraint in catalog.parts(Constraint, table.oid) if constraint.target]
    return bool(foreign_keys or catalog.parts(Index, table.oid) or catalog.sequences(table.oid))


def create_foreign_table(state: State, node: Node) -> None:
    state.need_superuser()
    create_table(state, node["base"], "foreign table")


def _like_source(state: State, like: Node) -> Relation:
    """Find the relation that a LIKE clause copies, and require the privilege to read it."""
    source = lookup.relation(state, like["relation"])
    state.need("USAGE" if source.kind == "type" else "SELECT", source, nodes.position(like["relation"]))
    return source


def _collect_columns(
    state: State, parents: list[Relation], elements: list[tuple[str, Node]], likes: list[tuple[Relation, int]]
) -> tuple[Column, ...]:
    """The columns of a new table: the inherited ones, then those of its definitions and LIKE clauses."""
    by_name: dict[str, Column] = {}
    for parent in parents:
        for column in parent.columns:
            copy = Column(
                0,
                column.name,
                column.type,
                default=stored_expressions.copy_for_other_table(column.default),
                generated=column.generated,
                local=False,
            )
            columns.append(by_name, copy)
    like_sources = iter(likes)
    for tag, element in elements:
        if tag == "ColumnDef" and "typeName" in element:
            columns.append(by_name, columns.from_definition(state, element, len(by_name) + 1), nodes.position(element))
        elif tag == "TableLikeClause":
            source, options = next(like_sources)
            for column in source.columns:
                keeps_default = bool(options & (_LIKE_GENERATED if column.generated else _LIKE_DEFAULTS))
                default: Analysis | None = (
                    stored_expressions.copy_for_other_table(column.default) if keeps_default else None
                )
                columns.append(
                    by_name,
                    Column(0, column.name, column.type, default=default, generated=column.generated and keeps_default),
                )
    for system in SYSTEM_COLUMNS:
        if system.name in by_name:
            raise invalid(f"{system.name} is the name of a system column")
    return tuple(by_name.values())


def _copy_parts(state: State, source: Relation, table: Relation, options: int) -> None:
    """Copy the checks, indexes and identity columns that the options of a LIKE clause include."""
    if options & _LIKE_CONSTRAINTS:
        constraints.copy_checks(state, source, table)
    if options & _LIKE_INDEXES:
        constraints.copy_indexes(state, source, table)
    if not options & _LIKE_IDENTITY:
        return
    for sequence in state.catalog.sequences(source.oid):
        column = source.by_number[sequence.owned_by[1] if sequence.owned_by else 0]
        if columns.is_identity(column):
            columns.make_identity(state, table, column.name, {})


def create_sequence(state: State, node: Node) -> None:
    schema = creation.schema_for_relation(state, node["sequence"])
    if creation.check_name_is_free(
        state, Relation, schema, node["sequence"]["relname"], node, nodes.position(node["sequence"])
    ):
        _apply_owned_by(state, columns.new_sequence(state, schema, node["sequence"]["relname"]), node)


def alter_sequence(state: State, node: Node) -> None:
    try:
        sequence = lookup.relation(state, node["sequence"])
    except lookup.MissingError:
        if "missing_ok" in node:
            return
        raise
    _apply_owned_by(state, state.need_ownership(sequence, nodes.position(node["sequence"])), node)


def _apply_owned_by(state: State, sequence: Relation, node: Node) -> None:
    """Apply a sequence's OWNED BY option, which names a column or is NONE."""
    if owner := nodes.options(node).get("owned_by"):
        *name, column = nodes.dotted_name(owner)
        table = state.need_ownership(lookup.relation_named(state, tuple(name))) if name else None
        state.change(sequence, owned_by=table and (table.oid, lookup.column(state, table, column).number))
