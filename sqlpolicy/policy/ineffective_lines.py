"""Finds the lines of a policy that load, but have no effect. Only `lint` asks for them."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from sqlpolicy.catalog.acl import PUBLIC
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import NO_PARENT, Schema
from sqlpolicy.paths import Glob, is_sql
from sqlpolicy.policy.declared_roles import DeclaredRoles
from sqlpolicy.policy.document import YamlMapping
from sqlpolicy.policy.ineffective_grants import IneffectiveLine, ineffective_privileges, lines_without_entries
from sqlpolicy.policy.migrations.discovery import skips_a_file
from sqlpolicy.policy.names import Matcher, single_name
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.validation import as_list


def ineffective_lines(policy: PolicyFile) -> list[IneffectiveLine]:
    """Return the places in the policy that have no effect, in the order of the file."""
    roles = policy.checker.roles
    assert isinstance(roles, DeclaredRoles)
    root = policy.document
    lines = [
        *ineffective_privileges(roles),
        *_in_roles(roles, root["roles"]),
        *_in_functions(roles, root.get("functions")),
        *_in_queries(root.get("queries") or []),
        *_in_schema(policy.path.parent, root.get("schema")),
        *_in_settings(roles.catalog, root),
        *_unused_group_size(roles, root.get("guard") or {}),
    ]
    if any(role.rows.conditions for role in roles.roles.values()):
        from sqlpolicy.policy.rows.ineffective_conditions import ineffective_conditions

        lines += ineffective_conditions(roles)
    if roles.labels:
        from sqlpolicy.policy.ineffective_labels import ineffective_label_lines

        lines += ineffective_label_lines(roles, roles.labels)
    return sorted({line.place: line for line in lines}.values())


def _in_roles(roles: DeclaredRoles, section: YamlMapping) -> Iterator[IneffectiveLine]:
    for name, role in roles.roles.items():
        body = section[role.key] or {}
        matcher = roles.matcher(name)
        yield from lines_without_entries(matcher, body.get("grants"))
        yield from lines_without_entries(matcher, body.get("deny"))
        if role.has_own_path:
            yield from _repeated_schemas(roles.catalog, body["search_path"])
    yield from _unusable_schemas(roles, section)


def _unusable_schemas(roles: DeclaredRoles, section: YamlMapping) -> Iterator[IneffectiveLine]:
    """Yield the schemas on a role's own search path that the server passes over, because the role may not use them.

    A line that several roles share through a YAML alias is reported only if none of them has a use for it.
    """
    unusable = {}
    usable = set()
    for name, role in roles.roles.items():
        if not role.has_own_path:
            continue
        for text, schema_name in zip(as_list(section[role.key]["search_path"]), role.search_path, strict=False):
            schema = roles.catalog.find(Schema, NO_PARENT, schema_name)
            if schema and not _has_use_for(roles, name, schema):
                message = f"{name} has no USAGE on schema {text}, so its search path passes over it"
                unusable[text.place] = IneffectiveLine(text.place, message, "grant something in it, or remove it")
            else:
                usable.add(text.place)
    return (line for place, line in unusable.items() if place not in usable)


def _has_use_for(roles: DeclaredRoles, name: str, schema: Schema) -> bool:
    """Whether the role's lines name something in the schema, or the role may use it. The costly test comes last."""
    for ancestor in roles.with_ancestors([name]):
        role = roles.roles[ancestor]
        if any(entry.target.parent == schema.oid for entry in chain(role.grants, role.denials)):
            return True
    return PUBLIC in schema.acl.holders.get("USAGE", ()) or roles.settings([name]).rights.searches(schema)


def _repeated_schemas(catalog: Catalog, search_path: Any) -> Iterator[IneffectiveLine]:
    seen = set()
    for text in as_list(search_path):
        name = single_name(catalog.dialect.for_tables, text).name
        if name in seen:
            yield IneffectiveLine(text.place, f"{text} is already on this search path")
        seen.add(name)


def _in_functions(roles: DeclaredRoles, section: Any) -> Iterator[IneffectiveLine]:
    if isinstance(section, YamlMapping):
        matcher = Matcher(roles.catalog, roles.path)
        for declaration in filter(None, section.values()):
            yield from lines_without_entries(matcher, declaration.get("needs"))


def _in_queries(section: list[YamlMapping]) -> Iterator[IneffectiveLine]:
    for entry in section:
        yield from _placeholders_beside_none(entry.get("placeholders"))
        if all(map(is_sql, as_list(entry["paths"]))):
            for key in ("sql_field", "role_field", "log_line_prefix", "log_users"):
                if key in entry:
                    message = f"`{key}` is for logs, and these paths match only SQL files"
                    yield IneffectiveLine(entry.key(key).place, message)


def _in_schema(folder: Path, section: Any) -> Iterator[IneffectiveLine]:
    for entry in as_list(section):
        if isinstance(entry, YamlMapping):
            for pattern in as_list(entry.get("skip")):
                if not skips_a_file(Glob(folder, entry["path"]), pattern):
                    fix = "write it relative to the entry's folder, or remove it"
                    yield IneffectiveLine(pattern.place, f"{pattern} matches no file of {entry['path']}", fix)


def _placeholders_beside_none(value: Any) -> Iterator[IneffectiveLine]:
    styles = as_list(value)
    if "none" in styles:
        for style in styles:
            if style != "none":
                yield IneffectiveLine(style.place, f"`none` turns off every style, {style} too", "remove one of them")


def _in_settings(catalog: Catalog, root: YamlMapping) -> Iterator[IneffectiveLine]:
    yield from _placeholders_beside_none(root.get("placeholders"))
    for holder in (root, *as_list(root.get("schema"))):
        if isinstance(holder, YamlMapping):
            yield from _repeated_schemas(catalog, holder.get("search_path"))
    for limit in as_list((root.get("guard") or {}).get("allow")):
        if limit == "row_types" and not catalog.dialect.is_postgres:
            yield IneffectiveLine(limit.place, f"the guard has no limit on row types in {catalog.dialect.title}")


def _unused_group_size(roles: DeclaredRoles, guard: Any) -> Iterator[IneffectiveLine]:
    if "min_group_size" in guard and not any(roles.aggregating_rights([name]) for name in roles.names):
        yield IneffectiveLine(guard["min_group_size"].place, "no role is granted aggregate, so this limits nothing")
