"""Nodes as templates see them: in `graph`, as `model`, and as the argument of `generate_schema_name`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from sqlpolicy.policy.dbt.layout import Layout
from sqlpolicy.policy.dbt.lazy_mapping import LazyMapping
from sqlpolicy.policy.dbt.nodes import Kind, Node
from sqlpolicy.policy.dbt.traced import deeply_plain
from sqlpolicy.policy.dbt.yaml_values import mappings_in

if TYPE_CHECKING:
    from sqlpolicy.policy.dbt.project import DbtProject

_UNSET = "alias schema database unique_key incremental_strategy full_refresh group event_time".split()


def graph(project: DbtProject) -> Mapping[str, Any]:
    """Return dbt's `graph`. It has the nodes that are enabled, and those that a variable or a target may enable."""

    def views(nodes: list[Node]) -> dict[str, Any]:
        return {node.unique_id: view(project, node) for node in nodes if project.may_be_enabled(node)}

    empty = dict.fromkeys(("exposures", "groups", "metrics", "semantic_models", "saved_queries"), dict)
    return LazyMapping({"nodes": lambda: views(project.nodes), "sources": lambda: views(project.sources), **empty})


def runtime_config(layout: Layout) -> dict[str, Any]:
    """Return dbt's own settings, which packages reach as `builtins.ref.config`."""
    packages = {
        name: {"project_name": name, "version": str(package.settings.get("version", ""))}
        for name, package in layout.packages.items()
    }
    return {**packages[layout.name], "dependencies": packages, "cli_vars": {}}


def view(project: DbtProject, node: Node, early_config: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
    """Return a node's entry in the graph. With `early_config`, it is the node before dbt has generated its name."""
    package = project.layout.packages.get(node.package, project.layout)
    path = node.place.path
    file = path.relative_to(package.root) if path.is_relative_to(package.root) else path

    def config() -> dict[str, Any]:
        given = deeply_plain(dict(early_config or project.config(node)))
        return {**dict.fromkeys(_UNSET), "pre-hook": [], "post-hook": [], **given}

    def name_part(index: int) -> Callable[[], Any]:
        defaults = project.target.database, project.target.schema, node.name
        return lambda: defaults[index] if early_config else project.dbt_name(node)[index]

    def depends_on() -> dict[str, list[str]]:
        return {
            "nodes": [other.unique_id for other in ([] if early_config else project.dependencies(node))],
            "macros": [],
        }

    constants = {
        "description": str(node.properties.get("description", "")),
        "fqn": list(node.fqn),
        "language": "python" if path.suffix.lower() == ".py" else "sql",
        "latest_version": node.properties.get("latest_version", node.version if node.is_latest_version else None),
        "name": node.name,
        "original_file_path": file.as_posix(),
        "package_name": node.package,
        "path": "/".join(file.parts[1:]),
        "resource_type": node.kind.value,
        "unique_id": node.unique_id,
        "version": node.properties.get("v"),
    }
    makers: dict[str, Callable[[], Any]] = {
        "columns": lambda: _columns(node),
        "config": config,
        "database": name_part(0),
        "meta": lambda: config()["meta"],
        "relation_name": lambda: project.dialect.spell(project.dbt_name(node).in_sql(project.dialect)),
        "schema": name_part(1),
        "tags": lambda: config()["tags"],
        "unrendered_config": lambda: dict(early_config or project.config(node)),
    }
    if node.kind is Kind.SOURCE:
        makers |= {"identifier": name_part(2), "source_name": lambda: node.source_name}
        makers["source_meta"] = lambda: deeply_plain(node.source_properties.get("meta") or {})
    else:
        makers |= {"alias": name_part(2), "depends_on": depends_on}
    return LazyMapping(makers, constants)


def _columns(node: Node) -> dict[str, Any]:
    entries = {str(entry.get("name")): entry for entry in mappings_in(node.properties.get("columns"))}
    columns = {}
    for column in node.columns:
        labels = {"meta": deeply_plain(dict(column.meta)), "tags": list(column.tags)}
        columns[column.name] = {
            "name": column.name,
            "description": str(entries[column.name].get("description", "")),
            "data_type": column.data_type,
            "quote": column.quoted or None,
            "constraints": deeply_plain(entries[column.name].get("constraints", [])),
            "config": labels,
            **labels,
        }
    return columns
