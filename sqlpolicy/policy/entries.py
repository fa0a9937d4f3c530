"""Turns a `grants` or `deny` mapping into entries: one for each object and privilege."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlpolicy.catalog.acl import COLUMN_PRIVILEGES, PRIVILEGES, TEMPORARY
from sqlpolicy.catalog.needs import AGGREGATE, OWN
from sqlpolicy.catalog.objects import Database, Object, Relation, Routine, Schema
from sqlpolicy.policy.document import Location, YamlMapping, YamlString, text_at
from sqlpolicy.policy.names import Matcher, NamePart, object_name, single_name, unknown_name_error
from sqlpolicy.policy.unknown_names import UnknownNameError, raise_or_skip
from sqlpolicy.policy.validation import as_list

INERT_ON_TEMP_SCHEMA = ("usage", "own")
"""A session can always use its temporary schema, and no role can be given it, so these privileges do nothing there."""
_WITH_SIGNATURE = re.compile(r'((?:[^"`(\[]|"[^"]*")+)\((.*)\)', re.S)
"""Matches a function's name with the types of its arguments, as in `total(integer, text)`."""
TABLE_KINDS = ("table", "foreign table", "view", "materialized view")
_TARGET_KINDS: dict[str, tuple[str, type[Relation] | type[Routine] | type[Schema]]] = {
    "EXECUTE": ("function", Routine),
    "CREATE": ("schema", Schema),
    "USAGE": ("sequence or schema", Schema),
}
"""For each privilege that is not on tables: what an error calls its object, and the kind of names to suggest."""


class Entry(NamedTuple):
    """One privilege on one object that a policy grants or denies, and where it says so."""

    privilege: str
    target: Object
    columns: frozenset[int] | None
    """The numbers of the columns, or None for the object as a whole."""
    place: Location
    is_pattern: bool = False
    """Whether the policy names the object only by a pattern, such as `public.*`."""


def entries(matcher: Matcher, grants: YamlMapping | None) -> Iterator[Entry]:
    """Yield the entries of a mapping such as `{orders: [select], users: {select: [id]}}`. Unknown names raise."""
    seen: dict[tuple[NamePart, ...], YamlString] = {}
    for key, value in (grants or {}).items():
        if overload := _WITH_SIGNATURE.fullmatch(key):
            yield from _overload_entries(matcher, key, text_at(overload[1], key.place), overload[2], value)
            continue
        name = object_name(matcher.catalog.dialect, key)
        first = seen.setdefault(tuple(NamePart(part.name, not part.is_pattern) for part in name), key)
        if first is not key:
            raise key.place.error(f"duplicate key {key}; it is the same name as {first} on line {first.place.line}")
        relations = matcher.objects(Relation, name)
        privileges = listed_privileges(value)
        if not privileges:  # An empty list grants nothing, but its name must still exist.
            _find_targets(matcher, key, name, relations, YamlString("select"))
        for privilege, columns in privileges:
            targets = _find_targets(matcher, key, name, relations, privilege)
            if columns is None or _means_all_columns(columns):
                yield from _whole_object_entries(targets, privilege, is_pattern=name[-1].is_pattern)
            elif targets:
                yield from _column_entries(matcher, key, targets, privilege, as_list(columns))


def listed_privileges(value: Any) -> list[tuple[YamlString, Any]]:
    """The privileges that a policy lists for one name, each with its columns or with None."""
    if isinstance(value, YamlMapping):
        return list(value.items())
    return [(privilege, None) for privilege in as_list(value)]


def _overload_entries(
    matcher: Matcher, key: YamlString, name: YamlString, types: str, privileges: Any
) -> Iterator[Entry]:
    """The entries of a key that names one overload of a function by its argument types."""
    overloads = matcher.objects(Routine, object_name(matcher.catalog.dialect, name))
    matching = [
        routine for routine in overloads if matcher.signature(routine).replace(" ", "") == types.replace(" ", "")
    ]
    if not matching:
        known = [f"{name}({matcher.signature(routine)})" for routine in overloads]
        raise_or_skip(unknown_name_error(key, f"unknown function {key}", known or matcher.known_names(Routine)))
        return
    for privilege in as_list(privileges):
        if privilege not in ("execute", "own"):
            raise privilege.place.error(f"{privilege} is not a privilege on a function")
        yield Entry(privilege.upper(), matching[0], None, privilege.place)


def _means_all_columns(columns: Any) -> bool:
    return (isinstance(columns, str) and columns.lower() == "all") or as_list(columns) == ["*"]


def _find_targets(
    matcher: Matcher, key: YamlString, name: list[NamePart], relations: list[Relation], privilege_text: YamlString
) -> Sequence[Object]:
    """The objects that a name means. The privilege decides their kind: `execute` looks for functions, for example."""
    privilege = privilege_text.upper()
    is_pattern = name[-1].is_pattern
    if privilege_text in INERT_ON_TEMP_SCHEMA and not relations and matcher.is_temp_schema(name):
        return ()
    may_be_schema = len(name) == 1 or (len(name) == 2 and not matcher.catalog.dialect.is_postgres)
    schemas = matcher.schemas(*name[::-1]) if may_be_schema else []
    targets: Sequence[Object]
    if privilege == "EXECUTE":
        targets = matcher.objects(Routine, name)
    elif privilege == "CREATE":
        targets = [matcher.catalog.database] if matcher.is_temp_schema(name) else schemas
    else:
        targets = _relations_or_schemas(privilege, relations, schemas, is_pattern=is_pattern)
    if targets:
        return targets
    if relations and not is_pattern:
        described = matcher.catalog.describe(relations[0])
        raise privilege_text.place.error(f"{privilege_text} is not a privilege on {described}")
    if matcher.is_temp_schema(name):
        raise key.place.error(f"for the privilege to create temporary tables, write `{key}: [create]`")
    raise_or_skip(_no_target_error(matcher, key, name, privilege, is_schema=bool(schemas)))
    return ()


def _relations_or_schemas(
    privilege: str, relations: list[Relation], schemas: Sequence[Object], *, is_pattern: bool
) -> Sequence[Object]:
    """Choose among the relations and schemas of one name. Except with USAGE, a pattern means only tables and views."""
    sequences = (relation for relation in relations if relation.kind == "sequence")
    if privilege == "USAGE":
        return [*sequences, *schemas]
    targets = [relation for relation in relations if relation.kind in TABLE_KINDS]
    if is_pattern:
        return targets
    if privilege in (*PRIVILEGES["sequence"], "ALL", OWN):
        targets += sequences
    return schemas if privilege == OWN and not targets else targets


def _no_target_error(
    matcher: Matcher, key: YamlString, name: list[NamePart], privilege: str, *, is_schema: bool
) -> UnknownNameError:
    noun, kind = _TARGET_KINDS.get(privilege, ("table", Relation))
    if any(part.is_pattern for part in name):
        patterns = {f"{schema}.*" for schema in matcher.known_names(Schema) if schema != "``"} - {key}
        return unknown_name_error(key, f"{key} matches no {noun}", patterns)
    if is_schema and kind is Relation:
        return UnknownNameError.about(key, f"{key} is a schema; for all of its tables write {key}.*")
    return unknown_name_error(key, f"unknown {noun} {key}", matcher.known_names(kind))


def _whole_object_entries(
    targets: Sequence[Object], privilege_text: YamlString, *, is_pattern: bool
) -> Iterator[Entry]:
    named = privilege_text.upper()
    place = privilege_text.place
    for target in targets:
        if isinstance(target, Database):
            yield Entry(TEMPORARY, target, None, place)
        elif named != "ALL":
            yield Entry(named, target, None, place, is_pattern)
        else:
            for privilege in PRIVILEGES["sequence" if target.noun == "sequence" else "table"]:
                yield Entry(privilege, target, None, place, is_pattern)


def _column_entries(
    matcher: Matcher, key: YamlString, targets: Sequence[Object], privilege_text: YamlString, names: list[YamlString]
) -> Iterator[Entry]:
    """The entries for a list of columns. Under a pattern, each column must be in at least one of the tables."""
    if privilege_text != "all" and privilege_text.upper() not in (*COLUMN_PRIVILEGES, AGGREGATE):
        raise privilege_text.place.error(
            f"{privilege_text} applies to a whole object and takes no columns; write `{privilege_text}: all`"
        )
    tables = [target for target in targets if isinstance(target, Relation)]
    dialect = matcher.catalog.dialect
    # A table with unknown columns may have any of the names. Its entry makes a deny cover the unknown columns.
    open_tables = [table for table in tables if table.has_unknown_columns]
    numbers_by_table: dict[Relation, set[int]] = {table: set() for table in open_tables if names}
    for text in names:
        name = single_name(dialect, text)
        matches = [(table, number) for table in tables for number in _matching_column_numbers(table, name)]
        if not matches and not open_tables:
            message = f"{key} has no column {text}"
            if name.name == "all":
                raise text.place.error(f"{message}; for every column write `all` without brackets")
            known = {dialect.quote(column) for table in tables for column in table.by_name}
            raise_or_skip(unknown_name_error(text, message, known))
        for table, number in matches:
            numbers_by_table.setdefault(table, set()).add(number)
    privileges = COLUMN_PRIVILEGES if privilege_text == "all" else (privilege_text.upper(),)
    for table, numbers in numbers_by_table.items():
        for privilege in privileges:
            yield Entry(privilege, table, frozenset(numbers), privilege_text.place)


def _matching_column_numbers(table: Relation, name: NamePart) -> list[int]:
    if name.is_pattern:
        return [column.number for column in table.columns if name.matches(column.name)]
    column = table.any_column(name.name)
    return [column.number] if column else []
