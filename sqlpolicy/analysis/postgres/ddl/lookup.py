"""Finds the existing objects that a DDL statement names. A lookup raises MissingError if there is no such object."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from sqlpolicy import rules
from sqlpolicy.analysis.resolver.calls import conversion_key
from sqlpolicy.analysis.state import ServerError, State, invalid
from sqlpolicy.catalog.acl import PUBLIC
from sqlpolicy.catalog.objects import (
    NO_PARENT,
    SYSTEM_SCHEMA,
    TEMP_SCHEMA,
    Column,
    Constraint,
    Conversion,
    Database,
    DataType,
    EventTrigger,
    Extension,
    Index,
    Language,
    Object,
    Operator,
    Part,
    Relation,
    Role,
    Routine,
    RowPolicy,
    Rule,
    Schema,
    Setting,
    Trigger,
)
from sqlpolicy.catalog.types import Type
from sqlpolicy.problems import NOWHERE, Problem, RefusedError
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.native import Node
from sqlpolicy.sql.tree import Name

T = TypeVar("T", bound=Object)

RELATIONS = ("OBJECT_TABLE", "OBJECT_VIEW", "OBJECT_MATVIEW", "OBJECT_SEQUENCE", "OBJECT_INDEX", "OBJECT_FOREIGN_TABLE")
ROUTINES = ("OBJECT_FUNCTION", "OBJECT_PROCEDURE", "OBJECT_ROUTINE", "OBJECT_AGGREGATE")
PARTS: dict[str, type[Part]] = {
    "OBJECT_POLICY": RowPolicy,
    "OBJECT_RULE": Rule,
    "OBJECT_TRIGGER": Trigger,
    "OBJECT_TABCONSTRAINT": Constraint,
}
_SYSTEM_FIRST = (TEMP_SCHEMA, SYSTEM_SCHEMA)
"""The start of a search path that does not name pg_catalog after another schema."""


class MissingError(ServerError):
    """The named object does not exist. IF EXISTS catches this."""


def missing_error(state: State, kind: type[Object], noun: str, name: Name, at: int = NOWHERE) -> RefusedError:
    rule = {Relation: rules.UNKNOWN_TABLE, Routine: rules.UNKNOWN_FUNCTION}.get(kind, rules.UNKNOWN_OBJECT)
    error = MissingError.of(state.resolver.missing_object_problem(rule, noun, kind, name, at))
    assert isinstance(error, MissingError)
    if kind is Schema or (len(name) > 1 and not state.catalog.find(Schema, NO_PARENT, name[-2])):
        error.condition = "invalid_schema_name"
    return error


def _missing_part_error(
    state: State, rule: rules.Rule, noun: str, name: str, table: Object, candidates: Iterable[str], at: int
) -> RefusedError:
    quote = state.catalog.dialect.quote
    message = f"{state.catalog.describe(table)} has no {noun} {quote(name)}"
    return MissingError.of(Problem(rule, message, at, "", quote(name), lambda: map(quote, candidates)))


def relation(state: State, node: Node) -> Relation:
    """The relation that a RangeVar names."""
    return relation_named(state, nodes.relation_name(node), nodes.position(node))


def relation_named(state: State, name: Name, at: int = NOWHERE) -> Relation:
    found = state.resolver.find((Relation,), name, at)
    if not found:
        raise missing_error(state, Relation, "table", name, at)
    return found


def column(state: State, table: Relation, name: str, at: int = NOWHERE) -> Column:
    found = table.any_column(name)
    if not found:
        raise _missing_part_error(state, rules.UNKNOWN_COLUMN, "column", name, table, table.by_name, at)
    return found


def part(state: State, kind: type[Part], table: Relation, name: str) -> Object:
    """A table's row policy, rule, trigger or constraint. A key constraint is found as its index."""
    found: Object | None = state.catalog.find(kind, table.oid, name)
    if not found and kind is Constraint:
        found = next(
            (index for index in state.catalog.parts(Index, table.oid) if index.name == name and index.constraint), None
        )
    if not found:
        candidates = [candidate.name for candidate in state.catalog.parts(kind, table.oid)]
        raise _missing_part_error(
            state, rules.UNKNOWN_OBJECT, kind.__name__.lower().removeprefix("row"), name, table, candidates, NOWHERE
        )
    return found


def top_level(state: State, kind: type[T], name: str, at: int = NOWHERE) -> T:
    """Find an object that is in no schema: a schema, role, language, setting or extension."""
    found = state.catalog.find(kind, 0, name)
    if not found:
        raise missing_error(
            state, kind, "event trigger" if kind is EventTrigger else kind.__name__.lower(), (name,), at
        )
    return found


def role(state: State, spec: Node) -> int:
    """The OID of the role that a RoleSpec names. That may be PUBLIC, or the current role."""
    if spec["roletype"] == "ROLESPEC_CSTRING":
        return role_named(state, spec["rolename"], nodes.position(spec)).oid
    return PUBLIC if spec["roletype"] == "ROLESPEC_PUBLIC" else state.role


def role_named(state: State, name: str, at: int = NOWHERE) -> Role:
    """Find a role. Dumps and migrations seldom create their roles, so in a schema file a mention creates one.

    If the file's own grants are the policy, a mention under a handler for the missing role does not.
    """
    may_be_missing = state.exact and state.is_handled("undefined_object")
    if state.loading and not may_be_missing and not state.catalog.find(Role, NO_PARENT, name):
        return state.put(ImpliedRole(oid=state.edit().new_oid(), name=name))
    return top_level(state, Role, name, at)


class ImpliedRole(Role):
    """A role that was mentioned, and may yet be created."""

    @property
    def noun(self) -> str:
        return "role"


def data_type(state: State, node: Node) -> Type | None:
    """The type that a TypeName stands for.

    In a schema file, an unknown type is taken to come from an extension, and is added to the catalog.
    """
    if state.loading and (builtin := _builtin_type(state, node)):
        return builtin
    name = nodes.type_name(node)
    if "pct_type" in node:
        return column(state, relation_named(state, name.name[:-1], name.at), name.name[-1], name.at).type
    if not state.loading:
        return state.resolver.resolve_type(name)
    problem_count = len(state.analysis.problems)
    found = state.resolver.resolve_type(name)
    del state.analysis.problems[problem_count:]
    if not found and not state.assumes_existence("undefined_object"):
        raise missing_error(state, DataType, "type", name.name, name.at)
    schema = state.catalog.find(Schema, NO_PARENT, name.name[-2]) if len(name.name) > 1 else None
    parent = schema.oid if schema else state.path.creation
    if found or not parent or (len(name.name) > 1 and not schema):
        return found
    assumed = state.put(DataType(oid=state.edit().new_oid(), name=name.name[-1], parent=parent))
    return assumed.type.array_of() if name.array else assumed.type


def _builtin_type(state: State, node: Node) -> Type | None:
    """The type, if it plainly is one of the server's. Most are, and in a schema file they need no full lookup."""
    if "arrayBounds" in node or "pct_type" in node:
        return None
    name = nodes.strings(node["names"])
    if len(name) == 1:
        is_in_pg_catalog = state.path.searched[:2] == _SYSTEM_FIRST and not state.catalog.temporary_oids
    else:
        is_in_pg_catalog = name[:-1] == ("pg_catalog",)
    builtin = state.catalog.search((DataType,), (SYSTEM_SCHEMA,), name[-1]) if is_in_pg_catalog else None
    return builtin.type if builtin else None


def need_type_usage(state: State, type_: Type | None, at: int = NOWHERE) -> None:
    """Require USAGE on a type that a new object is made of."""
    if type_ and type_.oid and (named := state.catalog.get(Object, type_.oid)) and named.noun == "type":
        state.need("USAGE", named, at)


def routine(state: State, node: Node) -> Routine:
    """The routine that a name and an optional list of argument types identify."""
    name = nodes.strings(node["objname"])
    candidates = [overload for overload in state.resolver.overloads(Routine, name, NOWHERE) if not overload.declared]
    if "args_unspecified" not in node:
        types = tuple(data_type(state, argument) for argument in nodes.children(node, "objargs"))
        candidates = [
            overload
            for overload in candidates
            if types in (overload.signature, tuple(type_ for _, type_ in overload.parameters))
        ][:1]
    if not candidates and state.loading:
        candidates = [overload for overload in state.resolver.overloads(Routine, name, NOWHERE) if overload.declared]
    if not candidates:
        raise missing_error(state, Routine, "function", name)
    if len({overload.signature for overload in candidates}) > 1:
        raise invalid(f"the function name {state.resolver.spell(name)} is not unique")
    return candidates[0]


def _operator(state: State, node: Node) -> Object:
    name = nodes.strings(node["objname"])
    operands = tuple(data_type(state, argument) for argument in nodes.children(node, "objargs"))
    for operator in state.resolver.overloads(Operator, name, NOWHERE):
        if operator.operands == operands:
            return operator
    raise missing_error(state, Operator, "operator", name)


def _cast(state: State, node: Node) -> Object:
    source, target = (data_type(state, type_name) for type_name in nodes.children(node, "items"))
    for cast in state.catalog.overloads(Conversion, 0, conversion_key(target)):
        if (cast.source, cast.target) == (source, target):
            return cast
    raise missing_error(state, Conversion, "cast", (state.catalog.spell_type(target),))


def named_type(state: State, name: Name) -> DataType | Relation:
    found = state.resolver.named_type(name, NOWHERE)
    if not found:
        raise missing_error(state, DataType, "type", name)
    return found


_TOP_LEVEL: dict[str, type[Object]] = {
    "OBJECT_SCHEMA": Schema,
    "OBJECT_EXTENSION": Extension,
    "OBJECT_LANGUAGE": Language,
    "OBJECT_EVENT_TRIGGER": EventTrigger,
}
_FINDERS: dict[str, Callable[[State, Node], Object]] = {
    **dict.fromkeys(ROUTINES, routine),
    "OBJECT_OPERATOR": _operator,
    "OBJECT_CAST": _cast,
}


def object_named(state: State, kind: str, node: Node) -> Object | None:
    """The object that DROP, ALTER, GRANT or COMMENT names. None for a kind that the catalog does not keep."""
    tag, fields = nodes.untag(node)
    if tag == "RangeVar":
        return relation(state, fields)
    if kind in _FINDERS:
        return _FINDERS[kind](state, fields)
    if kind in RELATIONS:
        return relation_named(state, nodes.dotted_name(node))
    if kind in ("OBJECT_TYPE", "OBJECT_DOMAIN"):
        return named_type(state, nodes.dotted_name(node))
    if kind in PARTS:
        *table, name = nodes.dotted_name(node)
        return part(state, PARTS[kind], relation_named(state, tuple(table)), name)
    if kind in _TOP_LEVEL:
        return top_level(state, _TOP_LEVEL[kind], nodes.dotted_name(node)[0])
    if kind == "OBJECT_PARAMETER_ACL":
        return state.catalog.find(Setting, NO_PARENT, nodes.dotted_name(node)[0].lower())
    if kind == "OBJECT_DATABASE":
        return database(state, nodes.dotted_name(node)[0])
    return None


def database(state: State, name: str) -> Database | None:
    """The catalog's database, if it has this name.

    If the policy names no database, any name in a schema file matches.
    """
    current = state.catalog.database
    return current if current.name == name or (state.loading and not current.name) else None


def require_owner(state: State, target: T, at: int = NOWHERE) -> T:
    """Require ownership of the object, or of the table that it belongs to. Returns the object."""
    if isinstance(target, Index):
        state.need_ownership(state.catalog.existing(Relation, target.table), at)
    elif isinstance(target, Part):
        state.need_ownership(state.catalog.existing(Relation, target.parent), at)
    else:
        state.need_ownership(target, at)
    return target
