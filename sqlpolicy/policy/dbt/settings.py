"""Finds a node's settings in the YAML files, and merges settings by dbt's rules."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sqlpolicy.policy.dbt.layout import Layout
from sqlpolicy.policy.dbt.nodes import Kind, Node
from sqlpolicy.policy.dbt.yaml_values import as_list, as_mapping

Scope = dict[str, Any]
"""The settings that one place gives."""

HOOKS = ("pre-hook", "post-hook")
_SPELLINGS = {
    "pre_hook": "pre-hook",
    "post_hook": "post-hook",
    "project": "database",
    "dataset": "schema",
    "target_project": "target_database",
    "target_dataset": "target_schema",
}
_APPENDED = frozenset((*HOOKS, "tags", "packages"))
_UPDATED = frozenset(("meta", "quoting", "column_types", "docs", "contract", "snapshot_meta_column_names"))
_SECTIONS = {
    Kind.MODEL: ("models",),
    Kind.ANALYSIS: (),
    Kind.OPERATION: (),
    Kind.SEED: ("seeds",),
    Kind.SNAPSHOT: ("snapshots",),
    Kind.SOURCE: ("sources",),
    Kind.TEST: ("tests", "data_tests"),
}
_MATERIALIZED = {Kind.SEED: "seed", Kind.SNAPSHOT: "snapshot", Kind.TEST: "test"}


def normalized(settings: Mapping[Any, Any]) -> Scope:
    return {_SPELLINGS.get(key, str(key)): value for key, value in settings.items()}


def project_scopes(project: Layout, node: Node) -> Iterator[Scope]:
    """Yield what one dbt_project.yml sets for a node, from the widest scope to the narrowest."""
    for section in _SECTIONS[node.kind]:
        level = project.settings.get(section)
        for step in (*node.fqn, None):
            if not isinstance(level, dict):
                break
            yield normalized(
                {
                    str(key).removeprefix("+").strip(): value
                    for key, value in level.items()
                    if str(key).startswith("+") or not isinstance(value, dict) or _SPELLINGS.get(key, key) in HOOKS
                }
            )
            level = level.get(step)


def own_scope(node: Node) -> Scope:
    """Return what a node's entry in a properties file sets. A source table also has the settings of its source."""
    scope: Scope = {}
    meta: dict[Any, Any] = {}
    tags: list[Any] = []
    for entry in (node.source_properties, node.properties):
        config = as_mapping(entry.get("config"))
        scope |= normalized(config)
        meta |= as_mapping(entry.get("meta")) | as_mapping(config.get("meta"))
        tags += as_list(entry.get("tags")) + as_list(config.get("tags"))
    return scope | {"meta": meta, "tags": tags}


def merged(node: Node, scopes: Iterable[Scope]) -> Scope:
    """Merge scopes, the later over the earlier. Hooks and tags add up, and a grant whose name starts with `+` does."""
    is_python = node.place.path.suffix.lower() == ".py"
    materialized = _MATERIALIZED.get(node.kind, "table" if is_python else "view")
    settings: Scope = {"materialized": materialized, "enabled": True, "tags": [], "meta": {}, "grants": {}}
    for scope in scopes:
        for key, value in scope.items():
            if key in _APPENDED:
                settings[key] = [*settings.get(key, ()), *as_list(value)]
            elif key in _UPDATED:
                settings[key] = settings.get(key, {}) | as_mapping(value)
            elif key == "grants":
                settings[key] = _merged_grants(settings[key], as_mapping(value))
            else:
                settings[key] = value
    return settings


def _merged_grants(grants: dict[str, list[Any]], narrower: dict[Any, Any]) -> dict[str, list[Any]]:
    result = dict(grants)
    for key, grantees in narrower.items():
        privilege = str(key).lstrip("+")
        inherited = result.get(privilege, []) if str(key).startswith("+") else []
        result[privilege] = [*inherited, *as_list(grantees)]
    return result


def hook_texts(hooks: Any) -> Iterator[str]:
    """Yield the SQL of a setting that has one hook or a list of them. A hook is a text, or a mapping with `sql`."""
    for hook in as_list(hooks):
        sql = hook.get("sql") if isinstance(hook, dict) else hook
        if isinstance(sql, list):
            yield from hook_texts(sql)
        elif isinstance(sql, str):
            yield sql
