"""CREATE, ALTER and DROP in the dialects other than PostgreSQL: what they change in the catalog, and what they need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlpolicy import rules
from sqlpolicy.analysis.generic import defaults, history, namespaces, queries
from sqlpolicy.analysis.resolver.joins import number_repeated_names
from sqlpolicy.analysis.resolver.scope import UNKNOWN, Output, Variables
from sqlpolicy.analysis.state import State, invalid
from sqlpolicy.catalog.acl import DEFAULT_ACLS, OWNER, PUBLIC, Acl, Grant
from sqlpolicy.catalog.generic_database import database_named
from sqlpolicy.catalog.needs import OWN, Analysis, Extent, Need
from sqlpolicy.catalog.objects import (
    BOOTSTRAP,
    TEMP_SCHEMA,
    Code,
    Column,
    Fill,
    Object,
    Relation,
    Routine,
    Schema,
    UnresolvedKey,
)
from sqlpolicy.problems import NOWHERE, Problem, RefusedError
from sqlpolicy.sql import commands, limits, tree

_PRIVATE_ROUTINE_ACL = DEFAULT_ACLS["function"].minus([Grant(PUBLIC, "EXECUTE")])
_SEQUENCE_ACL = Acl([Grant(OWNER, "USAGE")])
_MYSQL_FAMILY = ("mysql", "mariadb")
_TEMPORARY_IN_SCHEMA = (*_MYSQL_FAMILY, "snowflake")
"""In these dialects, a temporary table lives in an ordinary schema, and hides a table of the same name."""


def find_table(state: State, table: tree.Table, *, optional: bool = False) -> Relation | None:
    """Look a relation up. A missing one is an error, or None if it is `optional`."""
    if state.loading and len(table.name) > 2 and not state.catalog.database.name:
        database_named(state.edit(), table.name[0])
    resolver = state.resolver
    relation = resolver.find((Relation,), table.name, table.at)
    if not relation and not optional:
        raise RefusedError.of(
            resolver.missing_object_problem(rules.UNKNOWN_TABLE, "table", Relation, table.name, table.at)
        )
    return relation


def _need_drop(state: State, relation: Relation, at: int) -> None:
    state.analysis.needs.append(Need(OWN, relation, at, alternatives=("DROP",)))


def prepare_relation(state: State, command: commands.Definition) -> dict[str, Any] | None:
    """Check that a relation can be created, drop any that it replaces, and return its OID, name, schema and owner.

    Returns None if the relation exists and the statement says IF NOT EXISTS.
    """
    table = command.table
    catalog = state.catalog
    schema = namespaces.creation_schema(state, table)
    parent = TEMP_SCHEMA if command.temporary else schema.oid
    if parent != TEMP_SCHEMA:
        state.need("CREATE", schema, table.at)
    elif catalog.database.owners_have_all_privileges:
        state.need("TEMPORARY", catalog.database, table.at)
    else:  # MySQL's own grants decide, and they give the privilege for each database.
        state.need("CREATE TEMPORARY TABLES", schema, table.at)
    if command.temporary and catalog.dialect.name in _TEMPORARY_IN_SCHEMA and not state.loading:
        parent = schema.oid
        hidden = catalog.find(Relation, schema.oid, table.name[-1])
        if hidden and not (hidden.owner == state.role and hidden.temporary):
            raise RefusedError(rules.UNANALYZABLE, "a temporary table that hides a real one is not followed", table.at)
    if old := state.catalog.find(Relation, parent, table.name[-1]):
        if command.optional:
            return None
        if not command.replaces:
            raise invalid(f"{state.catalog.describe(old)} already exists", table.at)
        _need_drop(state, old, table.at)
        state.edit().remove(old.oid)
    fields = {"oid": state.edit().new_oid(), "name": table.name[-1], "parent": parent, "owner": state.role}
    fields["temporary"] = command.temporary
    if not (command.temporary or state.loading or catalog.database.owners_have_all_privileges):
        fields |= {"owner": BOOTSTRAP, "acl": schema.acl}
    return fields


def column_names(outputs: Sequence[Output], given: Sequence[str] = ()) -> list[str]:
    """The column names of a table or a view that is made from a query.

    The `given` names replace the first ones. The engine chooses the name of a repeated column, so that column gets a
    name that no statement can spell.
    """
    names: dict[str, None] = {}
    for number, name in enumerate([*given, *(output.name for output in outputs[len(given) :])], 1):
        names[f"{tree.UNNAMED}{number}" if name in names else name] = None
    return list(names)


def numbered_columns(names: Sequence[str]) -> tuple[Column, ...]:
    return tuple(Column(number, name, None) for number, name in enumerate(names, 1))


def create_table(state: State, command: commands.CreateTable) -> None:
    names = list(command.columns)
    if len(set(names)) < len(names):
        raise invalid("a column is defined twice", command.table.at)
    originals: list[Column] = []  # The new table takes over the defaults of these columns.
    if command.like and (model := find_table(state, command.like)):
        state.analysis.needs.append(Need("SELECT", model, command.like.at, Extent.OBJECT))
        names += model.by_name
        originals += model.columns
    fills: tuple[Fill, ...] = ()
    has_unknown = False
    if command.rows:
        first_need, first_use = len(state.analysis.needs), len(state.analysis.uses)
        names, selected_count, has_unknown = _columns_from_query(state, command.rows, names, command.table.at)
        read = Analysis(state.analysis.needs[first_need:], state.analysis.uses[first_use:])
        fills = (Fill(command.rows, read, tuple(range(len(names) - selected_count + 1, len(names) + 1))),)
        if state.catalog.dialect.name in _MYSQL_FAMILY:
            originals += [need.column for need in state.analysis.needs[first_need:] if isinstance(need.column, Column)]
    if fields := prepare_relation(state, command):
        columns = defaults.copied(numbered_columns(names), originals)
        row_id = _row_id(state, command, names)
        kind = "foreign table" if command.virtual else "table"
        table = Relation(
            **fields, kind=kind, columns=columns, last_number=len(columns), row_id=row_id, possible_keys=()
        )
        table = defaults.with_defaults(state, replace(table, shows=tuple(command.shows), fills=fills), command.defaults)
        table = replace(table, pseudo_columns=frozenset(command.pseudo_columns), has_unknown_columns=has_unknown)
        table = state.put(history.with_history(state, _with_description(table, command.description), command))
        if command.rows:
            state.need("INSERT", table, command.table.at)


def _columns_from_query(
    state: State, query: commands.Query, declared: list[str], at: int
) -> tuple[list[str], int, bool]:
    """Resolve the query of CREATE TABLE AS.

    Return the table's column names, how many of the last ones the query fills, and whether it has unknown ones too.
    MySQL adds the query's columns to the declared ones. Elsewhere the declared names rename the query's columns.
    """
    outputs = queries.resolve(state.resolver, query, records=state.records).columns
    problems = state.analysis.problems
    has_unknown = UNKNOWN in outputs and not (problems or declared)
    if UNKNOWN in outputs and not has_unknown and (state.loading or not problems):
        cause = problems[0].message if problems else "its columns are only known at run time"
        raise RefusedError(rules.UNANALYZABLE, cause, at)
    if state.loading:  # In a schema file, only the query's columns matter.
        problems.clear()
    aliases = () if state.catalog.dialect.name in _MYSQL_FAMILY else declared
    known = [Output(output.name, None) for output in outputs if output is not UNKNOWN]
    if state.catalog.dialect.scoping.numbers_repeated_names:
        number_repeated_names(known)
    selected = column_names(known, aliases)
    return [name for name in declared if name not in selected] + selected, len(selected), has_unknown


def _row_id(state: State, command: commands.CreateTable, names: list[str]) -> tuple[int, ...] | None:
    """The `row_id` of a new table: the numbers of the columns that its row id stands for."""
    if command.row_id is not None:
        return tuple(names.index(name) + 1 for name in command.row_id)
    if command.rows and state.catalog.dialect.name in ("sqlite", "duckdb"):
        return ()
    return None


def alter_table(state: State, command: commands.AlterTable) -> None:
    table = find_table(state, command.table, optional=command.optional and state.loading)
    if not table:
        return
    state.need_ownership(table, command.table.at)
    if len(command.changes) > limits.SOURCES and not state.loading:
        raise limits.exceeded("changes in one ALTER TABLE", limits.SOURCES)
    for change in command.changes:
        table = _change_column(state, table, change)
    if new_name := command.renamed:
        is_relative = len(new_name.name) == 1 and state.catalog.dialect.name not in _TEMPORARY_IN_SCHEMA
        parent = (
            table.parent
            if is_relative or table.parent == TEMP_SCHEMA
            else namespaces.creation_schema(state, new_name).oid
        )
        taken = state.catalog.find(Relation, parent, new_name.name[-1])
        if taken and taken.oid != table.oid:
            raise invalid(f"{state.catalog.describe(taken)} already exists", new_name.at)
        state.refuse_unless_loading("renaming a table")
        table = replace(table, name=new_name.name[-1], parent=parent)
    table = defaults.with_defaults(state, table, command.defaults)
    if old_rows := state.catalog.get(Relation, table.history):  # A history table keeps the columns of its table.
        for change in command.changes:
            old_rows = _change_column(state, old_rows, change._replace(optional=True))
        state.put(replace(old_rows, shows=(table.name,)))
    state.put(history.with_history(state, _with_description(table, command.description), command))


def _generated_from(table: Relation, column: Column, description: commands.Description) -> tuple[int, ...]:
    names = description.generated_from.get(column.name)
    if names is None:
        return column.generated_from
    return tuple(other.number for other in table.columns if other.name.lower() in names) if names else ()


def _with_description(table: Relation, description: commands.Description) -> Relation:
    """The table with the types, comments and keys that a statement declares for it."""
    types = description.types
    comments = description.comments
    columns = tuple(
        column._replace(
            type_text=types.get(column.name, column.type_text),
            comment=comments.get(column.name, column.comment),
            spelling=description.spellings.get(column.name, column.spelling),
            generated=description.computed.get(column.name, column.generated),
            collation=_collation(table, column, description),
            generated_from=_generated_from(table, column, description),
        )
        for column in table.columns
    )
    keys = (
        UnresolvedKey(
            key.kind, tuple(table.by_name[name].number for name in key.columns), key.table, key.referenced_columns
        )
        for key in description.keys
        if all(name in table.by_name for name in key.columns)
    )
    all_keys = tuple(dict.fromkeys((*table.unresolved_keys, *keys)))
    numbers = {column.name: column.number for column in columns}
    kept_counters = {
        number for number in table.counters if number in table.by_number and table.by_number[number].name not in types
    }
    return replace(
        table,
        columns=columns,
        comment=comments.get("", table.comment),
        collation=description.collations.get("", table.collation),
        unresolved_keys=all_keys,
        replaces_on_conflict=table.replaces_on_conflict or description.replaces_on_conflict,
        possible_keys=_possible_keys(table, description.added_keys),
        counters=frozenset(kept_counters | {numbers[name] for name in description.counters if name in numbers}),
    )


def _collation(table: Relation, column: Column, description: commands.Description) -> str:
    if column.name in description.collations:
        return description.collations[column.name]
    if column.name not in description.types and not description.converts_columns:
        return column.collation
    type_text = description.types.get(column.name, column.type_text).lower()
    is_text = any(word in type_text for word in ("char", "text", "string", "enum"))
    return description.collations.get("", table.collation) if is_text else ""


def _possible_keys(table: Relation, added: Sequence[tuple[str, ...]] | None) -> tuple[tuple[int, ...], ...] | None:
    if table.possible_keys is None or added is None or any(name not in table.by_name for key in added for name in key):
        return None
    return (*table.possible_keys, *(tuple(table.by_name[name].number for name in key) for key in added))


def _change_column(state: State, table: Relation, change: commands.ColumnChange) -> Relation:
    """The table after one column is added, dropped, renamed or moved."""
    old = table.by_name.get(change.old)
    quote = state.catalog.dialect.quote
    is_missing = change.old and not old
    is_taken = change.new != change.old and change.new in table.by_name
    if (is_missing or is_taken) and change.optional:
        return table
    if is_missing:
        message = f"{state.catalog.describe(table)} has no column {quote(change.old)}"
        raise RefusedError.of(Problem(rules.UNKNOWN_COLUMN, message, change.at, "", change.old, table.by_name.keys))
    if is_taken:
        raise invalid(f"{state.catalog.describe(table)} already has a column {quote(change.new)}", change.at)
    if old and change.new != change.old and table.owner != state.role:
        state.refuse_unless_loading("dropping or renaming a column")
    columns = _columns_after_change(table, old, change)
    row_id = table.row_id and tuple(column.number for column in columns if column.number in table.row_id)
    return replace(table, columns=columns, last_number=table.last_number + 1, row_id=row_id)


def _columns_after_change(table: Relation, old: Column | None, change: commands.ColumnChange) -> tuple[Column, ...]:
    columns = [column for column in table.columns if column is not old]
    if not change.new:
        return tuple(columns)
    if change.after is not None:  # AFTER names a column. FIRST names none, and so gives 0.
        index = next((position for position, column in enumerate(columns, 1) if column.name == change.after), 0)
    elif old:
        index = table.columns.index(old)
    else:
        index = len(columns)
    new = old._replace(name=change.new) if old else Column(table.last_number + 1, change.new, None)
    columns.insert(index, new)
    return tuple(columns)


def create(state: State, command: commands.Create) -> None:
    """CREATE SCHEMA, CREATE DATABASE and CREATE SEQUENCE."""
    state.refuse_unless_loading(f"a new {command.noun}")
    if command.noun != "sequence":
        if command.replaces:
            for member in _objects_in(state, command.noun, command.table.name):
                state.edit().remove(member.oid)
        namespaces.create(state, command)
    elif fields := prepare_relation(state, command):
        state.put(Relation(**fields, kind="sequence", acl=_SEQUENCE_ACL))


def create_routine(state: State, command: commands.CreateRoutine) -> None:
    """CREATE FUNCTION and CREATE PROCEDURE. Overloads are not told apart: a call needs what any of them needs."""
    parent = namespaces.creation_schema(state, command.table).oid
    if command.temporary:
        parent = TEMP_SCHEMA
    name = command.table.name[-1]
    analysis = _analyse_body(state, command)
    if any(need.target.parent == TEMP_SCHEMA and isinstance(need.target, Relation) for need in analysis.needs):
        state.refuse_unless_loading("a function that reads a temporary table")
    oid = 0
    if state.catalog.dialect.name not in ("snowflake", "redshift"):  # Only these two keep several overloads.
        for old in state.catalog.overloads(Routine, parent, name):
            if command.optional:
                return
            if old.kind == command.kind:
                state.edit().remove(old.oid)
                oid = old.oid  # The routines that call the old one call the new one from now on.
    is_public = state.catalog.dialect.name == "duckdb" or command.temporary
    acl = DEFAULT_ACLS["function"] if is_public else _PRIVATE_ROUTINE_ACL
    oid = oid or state.edit().new_oid()
    code = Code(analysis=analysis, is_unread=command.body is None, definition=command)
    state.put(Routine(oid=oid, name=name, parent=parent, kind=command.kind, acl=acl, declared=True, code=code))


def _analyse_body(state: State, command: commands.CreateRoutine) -> Analysis:
    body = command.body
    if isinstance(body, commands.Query):
        variables = Variables(dict.fromkeys(command.parameters))
        return state.resolve_stored(lambda resolver: queries.resolve(resolver, body), variables)[0]
    if isinstance(body, Problem):
        return Analysis(problems=[replace(body, at=NOWHERE)])
    return Analysis()


def drop(state: State, command: commands.Drop) -> None:
    if command.noun in ("function", "procedure"):
        _drop_routine(state, command)
    elif command.noun in ("schema", "database"):
        for member in _objects_in(state, command.noun, command.table.name):
            state.edit().remove(member.oid)
    else:
        _drop_relation(state, command)


def _drop_routine(state: State, command: commands.Drop) -> None:
    """Drop the routine only if its name has no other overload, because overloads are not told apart."""
    *qualifiers, name = command.table.name
    folded = (*qualifiers, state.catalog.dialect.fold(name, quoted=True))
    overloads = state.resolver.overloads(Routine, folded, command.table.at)
    routines = [routine for routine in overloads if routine.kind == command.noun]
    if len(routines) == 1:
        state.edit().remove(routines[0].oid)


def _drop_relation(state: State, command: commands.Drop) -> None:
    table = command.table
    optional = command.optional or state.loading or state.catalog.dialect.names_temporary(table.name)
    relation = find_table(state, table, optional=optional)
    if relation and relation.temporary and not relation.view and command.noun == "view":
        relation = None  # DROP VIEW does not see a temporary table.
    if relation:
        if relation.temporary or not command.temporary:
            _need_drop(state, relation, table.at)
            state.edit().remove(relation.oid)
    elif not (state.loading or command.temporary):
        _need_drop_of_missing_table(state, table)


def _need_drop_of_missing_table(state: State, table: tree.Table) -> None:
    """MySQL requires the DROP privilege even if there is no such table.

    Under a policy file, a role may drop the tables that it creates, so CREATE on the schema stands for DROP.
    """
    if state.catalog.dialect.name in _MYSQL_FAMILY:
        privilege = "CREATE" if state.catalog.database.owners_have_all_privileges else "DROP"
        state.need(privilege, namespaces.creation_schema(state, table), table.at)


def _objects_in(state: State, noun: str, name: tree.Name) -> list[Object]:
    """The relations and routines in a schema or a database."""
    catalog = state.catalog
    if noun == "schema":
        schemas = [catalog.schema((*state.settings.database, *name) if len(name) == 1 else name)]
    else:
        schemas = [schema for schema in catalog.all(Schema) if catalog.schema((name[-1], schema.name)) is schema]
    parents = {schema.oid for schema in schemas if schema}
    return [member for kind in (Relation, Routine) for member in catalog.all(kind) if member.parent in parents]
