"""Makes nodes of the SQL that is written in YAML files: generic tests, checks of freshness, and hooks."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sqlpolicy.policy.dbt import settings
from sqlpolicy.policy.dbt.discovery import fqn_of, place_of
from sqlpolicy.policy.dbt.layout import PROJECT_FILE, Layout
from sqlpolicy.policy.dbt.nodes import Kind, Node, Place
from sqlpolicy.policy.dbt.yaml_values import as_list, as_mapping, mappings_in

_TEST_SETTINGS = """
    severity tags enabled where limit warn_if error_if fail_calc store_failures store_failures_as meta database schema
    alias
""".split()
"""A test's entry may have these settings beside its arguments."""


def run_hooks(layout: Layout) -> Iterator[Node]:
    """Yield the hooks under `on-run-start` and `on-run-end`. A package's stand at the top of the project's file."""
    path = layout.root / PROJECT_FILE
    for package in layout.packages.values():
        for key in ("on-run-start", "on-run-end"):
            for index, sql in enumerate(settings.hook_texts(package.settings.get(key))):
                place = place_of(path, sql) if package is layout else Place(path, 1)
                yield Node(Kind.OPERATION, package.name, f"{package.name}-{key}-{index}", place, template=sql)


def hooks_without_a_sql_file(layout: Layout, node: Node) -> Iterator[Node]:
    """Yield the hooks of one of the project's seeds or Python models, each in the YAML file that has it."""
    scopes = [(layout.root / PROJECT_FILE, scope) for scope in settings.project_scopes(layout, node)]
    if node.properties_place:
        scopes.append((node.properties_place.path, settings.own_scope(node)))
    for path, scope in scopes:
        for key in settings.HOOKS:
            for sql in settings.hook_texts(scope.get(key)):
                name = f"{node.name}-{key}"
                yield Node(Kind.OPERATION, node.package, name, place_of(path, sql), template=sql, subject=node)


def generic_tests(package: Layout, subject: Node, path: Path) -> Iterator[Node]:
    """Yield the tests in a node's entry of a properties file, and in those of its columns."""
    for entry in (subject.properties, *mappings_in(subject.properties.get("columns"))):
        for test in as_list(entry.get("data_tests", entry.get("tests"))):
            macro, given = _macro_and_arguments(test)
            if entry is not subject.properties and "name" in entry:
                given = {**given, "column_name": str(entry["name"])}
            config = {key: given[key] for key in _TEST_SETTINGS if key in given} | as_mapping(given.get("config"))
            others = (*_TEST_SETTINGS, "config", "name", "description", "arguments", "test_name")
            arguments = {key: value for key, value in given.items() if key not in others}
            properties = {
                "macro": macro,
                "arguments": arguments | as_mapping(given.get("arguments")),
                "config": config,
                "quotes_column": entry.get("quote", as_mapping(subject.properties.get("quoting")).get("column"))
                is True,
            }
            name = str(given.get("name") or f"{macro.replace('.', '_')}_{subject.name}")
            place = place_of(path, test, entry)
            fqn = fqn_of(package, path, name)
            yield Node(Kind.TEST, package.name, name, place, fqn=fqn, properties=properties, subject=subject)


def _macro_and_arguments(test: Any) -> tuple[str, Mapping[Any, Any]]:
    if isinstance(test, dict) and "test_name" in test:
        return str(test["test_name"]), test
    if isinstance(test, dict) and len(test) == 1:
        ((name, arguments),) = test.items()
        return str(name), as_mapping(arguments)
    return (str(test) if isinstance(test, str) else ""), {}


def freshness_check(source: Node, path: Path) -> Iterator[Node]:
    """Yield the query of `dbt source freshness`, if a source table has one."""
    merged: dict[str, Any] = {}
    for entry in (source.source_properties, source.properties):
        for scope in (entry, as_mapping(entry.get("config"))):
            if "loaded_at_field" in scope or "loaded_at_query" in scope:
                merged |= {key: scope.get(key) for key in ("loaded_at_field", "loaded_at_query")}
            if "freshness" in scope:
                merged["freshness"] = scope["freshness"] and as_mapping(merged.get("freshness")) | as_mapping(
                    scope["freshness"]
                )
    field, query = merged.get("loaded_at_field"), merged.get("loaded_at_query")
    if merged.get("freshness") and (field or query):
        condition = merged["freshness"].get("filter")
        where = f" where {condition}" if condition else ""
        template = str(query or f"select max({field}) from {{{{ this }}}}{where}")
        place = place_of(path, source.properties)
        yield Node(Kind.TEST, source.package, f"freshness_{source.name}", place, template=template, subject=source)
