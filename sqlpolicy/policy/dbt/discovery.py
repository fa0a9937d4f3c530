"""Finds the nodes of a dbt project and of its packages, in their own files and in the properties files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlpolicy.errors import UnreadableError
from sqlpolicy.policy.dbt.layout import Layout
from sqlpolicy.policy.dbt.nodes import DeclaredColumn, Kind, Node, Place
from sqlpolicy.policy.dbt.yaml_files import PlacedText, read_yaml
from sqlpolicy.policy.dbt.yaml_values import as_list, as_mapping, mappings_in
from sqlpolicy.text import read_text

_SUFFIXES = {Kind.MODEL: (".sql", ".py"), Kind.SEED: (".csv",)}
_FOLDERS_WITH_PROPERTIES = ("model", "seed", "snapshot", "analysis", "macro", "test")
_COMMENT_OR_SNAPSHOT = re.compile(
    r"{#.*?(?:#}|\Z)|{%[-+]?\s*snapshot\s+(?P<name>\w+)\s*[-+]?%}(?P<body>.*?)(?:{%[-+]?\s*endsnapshot\s*[-+]?%}|\Z)",
    re.DOTALL,
)


def snapshot_blocks(text: str) -> dict[str, tuple[int, int]]:
    """Return where the body of each `{% snapshot %}` block of a file starts and ends, by the snapshot's name."""
    return {block["name"]: block.span("body") for block in _COMMENT_OR_SNAPSHOT.finditer(text) if block["name"]}


def place_of(path: Path, *values: Any) -> Place:
    """Return the place of the first of these values that is a string of the YAML file, or a mapping with one as key."""
    for value in values:
        text = next(iter(value), None) if isinstance(value, dict) else value
        if isinstance(text, PlacedText):
            return Place(path, text.line, text.column)
    return Place(path, 1)


def fqn_of(package: Layout, path: Path, *names: str) -> tuple[str, ...]:
    """Return the package's name, the folders between one of its top folders and a file, and `names`."""
    folders = package.folders.get(package.kind_of(path) or "", ())
    below = next((path.parent.parts[len(top.parts) :] for top in folders if path.is_relative_to(top)), ())
    return package.name, *below, *names


class Discovery:
    """The nodes that have a table, and the sources."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @cached_property
    def _properties(self) -> dict[str, dict[Path, dict[Any, Any]]]:
        """The content of each package's properties files."""
        return {
            name: {
                path: read_yaml(path)
                for kind in _FOLDERS_WITH_PROPERTIES
                for path in package.files(kind, ".yml", ".yaml")
            }
            for name, package in self.layout.packages.items()
        }

    def _entries(self, package: str, key: str) -> Iterator[tuple[Path, dict[Any, Any]]]:
        for path, content in self._properties[package].items():
            yield from ((path, entry) for entry in mappings_in(content.get(key)) if "name" in entry)

    @cached_property
    def nodes(self) -> list[Node]:
        """The models, seeds and snapshots."""
        nodes: list[Node] = []
        for package in self.layout.packages.values():
            own = [
                Node(kind, package.name, path.stem, Place(path, 1), fqn=fqn_of(package, path, path.stem))
                for kind, suffixes in _SUFFIXES.items()
                for path in package.files(kind.value, *suffixes)
                if not (kind is Kind.MODEL and package.kind_of(path) in ("macro", "snapshot", "test", "analysis"))
            ]
            own += self._snapshots(package)
            self._describe(package, own)
            nodes += own
        return _numbered(nodes)

    def _snapshots(self, package: Layout) -> Iterator[Node]:
        for path in package.files("snapshot", ".sql"):
            try:
                names = list(snapshot_blocks(read_text(path)))
            except UnreadableError:
                names = []
            for name in names or [path.stem]:
                yield Node(
                    Kind.SNAPSHOT, package.name, name, Place(path, 1), fqn=fqn_of(package, path, path.stem, name)
                )
        for path, entry in self._entries(package.name, "snapshots"):
            if "relation" in entry:
                name = str(entry["name"])
                template = f"select * from {{{{ {entry['relation']} }}}}"
                place = place_of(path, entry["relation"])
                yield Node(Kind.SNAPSHOT, package.name, name, place, fqn=fqn_of(package, path, name), template=template)

    def _describe(self, package: Layout, nodes: list[Node]) -> None:
        """Give nodes their entries in the properties files. A model's entry also says which files are its versions."""
        by_name: dict[str, list[Node]] = {}
        for node in nodes:
            by_name.setdefault(node.name, []).append(node)
        for key in ("models", "seeds", "snapshots"):
            for path, entry in self._entries(package.name, key):
                name = str(entry["name"])
                versions = [version for version in mappings_in(entry.get("versions")) if "v" in version]
                if not versions:
                    for node in by_name.get(name, ()):
                        _set_properties(node, path, entry)
                    continue
                latest = str(entry.get("latest_version", max((version["v"] for version in versions), key=_version_key)))
                for version in versions:
                    number = str(version["v"])
                    files = by_name.get(str(version.get("defined_in") or f"{name}_v{number}"))
                    for node in files or (by_name.get(name, []) if number == latest else []):
                        _set_properties(node, path, _versioned(entry, version))
                        node.name, node.version, node.is_latest_version = name, number, number == latest
                        node.fqn = (*node.fqn[:-1], name, f"v{number}")
                        node.unique_id = f"model.{package.name}.{name}.v{number}"

    @cached_property
    def sources(self) -> list[Node]:
        entries = [(name, *found) for name in self.layout.packages for found in self._entries(name, "sources")]
        overrides = {(entry["overrides"], entry["name"]): entry for _, _, entry in entries if _overrides(entry)}
        nodes = []
        for package, path, entry in entries:
            if _overrides(entry) and entry["overrides"] in self.layout.packages:
                continue
            override = overrides.get((package, entry["name"]), {})
            source = {**entry, **override}
            changed_tables = {str(table.get("name")): table for table in mappings_in(override.get("tables"))}
            for table in mappings_in(entry.get("tables")):
                name = str(table.get("name"))
                fqn = fqn_of(self.layout.packages[package], path, str(source["name"]), name)
                node = Node(Kind.SOURCE, package, name, place_of(path, table), str(source["name"]), fqn=fqn)
                node.source_properties = source
                _set_properties(node, path, {**table, **changed_tables.get(name, {})})
                nodes.append(node)
        return _numbered(nodes)


def _overrides(source: Mapping[str, Any]) -> bool:
    return isinstance(source.get("overrides"), str)


def _numbered(nodes: list[Node]) -> list[Node]:
    seen: Counter[str] = Counter()
    for node in nodes:
        seen[node.unique_id] += 1
        if seen[node.unique_id] > 1:
            node.unique_id += f".{seen[node.unique_id]}"
    return nodes


def _version_key(version: Any) -> tuple[float, str]:
    try:
        return float(version), ""
    except (TypeError, ValueError):
        return float("inf"), str(version)


def _versioned(model: dict[Any, Any], version: dict[Any, Any]) -> dict[Any, Any]:
    """Return the properties of one version of a model."""
    own_columns = mappings_in(version.get("columns"))
    choice = next((column for column in own_columns if "name" not in column), {})
    included = choice.get("include", "all")
    inherited = [
        column
        for column in mappings_in(model.get("columns"))
        if (included in ("all", "*") or column.get("name") in as_list(included))
        and column.get("name") not in as_list(choice.get("exclude"))
    ]
    merged = {**model, **version, "columns": [*inherited, *own_columns]}
    merged["config"] = _deeply_merged(as_mapping(model.get("config")), as_mapping(version.get("config")))
    return merged


def _deeply_merged(base: dict[Any, Any], narrower: dict[Any, Any]) -> dict[Any, Any]:
    merged = dict(base)
    for key, value in narrower.items():
        if isinstance(value, dict):
            merged[key] = _deeply_merged(as_mapping(base.get(key)), value)
        else:
            merged[key] = [*value, *as_list(base.get(key))] if isinstance(value, list) else value
    return merged


def _set_properties(node: Node, path: Path, entry: dict[Any, Any]) -> None:
    node.properties = entry
    node.properties_place = place_of(path, entry.get("name"), entry)
    columns = (_declared_column(path, column) for column in mappings_in(entry.get("columns")) if "name" in column)
    node.columns = tuple({column.name: column for column in columns}.values())


def _declared_column(path: Path, entry: dict[Any, Any]) -> DeclaredColumn:
    config = as_mapping(entry.get("config"))
    return DeclaredColumn(
        str(entry["name"]),
        place_of(path, entry["name"], entry),
        data_type=str(entry["data_type"]) if entry.get("data_type") else None,
        quoted=entry.get("quote") is True,
        meta=as_mapping(entry.get("meta")) | as_mapping(config.get("meta")),
        tags=tuple(map(str, (*as_list(entry.get("tags")), *as_list(config.get("tags"))))),
    )
