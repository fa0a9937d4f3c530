"""A dbt project as dbt reads it: its nodes, their settings and table names, and their SQL."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from sqlpolicy import inputs
from sqlpolicy.policy.dbt import adapters, discovery, graph, naming, rendering, settings, variables, yaml_nodes
from sqlpolicy.policy.dbt.context import Context
from sqlpolicy.policy.dbt.layout import PROJECT_FILE, Layout
from sqlpolicy.policy.dbt.manifest import Manifest
from sqlpolicy.policy.dbt.nodes import Kind, Node, Place, Rendered, TableName, Target, Warehouse
from sqlpolicy.policy.dbt.relations import DbtName
from sqlpolicy.policy.dbt.sandbox import parse_scalar
from sqlpolicy.policy.dbt.scenarios import Scenario
from sqlpolicy.policy.dbt.traced import deeply_plain
from sqlpolicy.policy.dbt.unknowns import Source, Unknowns, UnknownText
from sqlpolicy.policy.dbt.yaml_values import as_mapping
from sqlpolicy.policy.options import DbtOptions
from sqlpolicy.sql.dialect import Dialect

_NAMING_SETTINGS = ("alias=", "alias =", "schema=", "schema =", "database=", "database =")


class _Parsed(NamedTuple):
    """What dbt's parse phase finds out about a node, with the default target and variables."""

    config: settings.Scope
    config_calls: list[settings.Scope]
    references: list[Any]
    is_switchable: bool
    """A variable or the target decides whether the node is enabled."""


class DbtProject:
    def __init__(self, layout: Layout, dialect: Dialect, options: DbtOptions, target: Target) -> None:
        self.layout = layout
        self.dialect = dialect
        self.options = options
        self.target = target
        self.library = layout.contents.library
        self.declared_variables = cache(partial(variables.declared_variables, layout))
        self.optional_variables: dict[str, None] = {}
        """The variables that are empty by default, and with which a node would read what the project does not name."""
        self.missing_variables: dict[str, None] = {}
        """The variables without a value that have kept a name or some SQL from being known, so far."""
        self._discovery = layout.contents.discovery
        self.graph_searches: dict[object, Any] = {}
        self._parsed: dict[Node, _Parsed] = {}
        self._names: dict[Node, DbtName] = {}
        self._after_no_cycle: set[Node] = set()

    # Nodes

    @property
    def nodes(self) -> list[Node]:
        """The models, seeds and snapshots of the project and of its installed packages, disabled ones included."""
        return self._discovery.nodes

    @property
    def sources(self) -> list[Node]:
        """The source tables of the project and of its installed packages."""
        return self._discovery.sources

    def nodes_in(self, path: Path) -> list[Node]:
        """Return the nodes whose SQL is checked with a file. Any other SQL file is a singular test or an analysis."""
        if path.suffix.lower() not in (".yml", ".yaml"):
            kind = Kind.TEST if self.layout.kind_of(path) == "test" else Kind.ANALYSIS
            fqn = discovery.fqn_of(self.layout, path, path.stem)
            return self._by_file.get(path) or [Node(kind, self.layout.name, path.stem, Place(path, 1), fqn=fqn)]
        nodes = [node for node in self._hooks if node.place.path == path]
        for node in self._by_properties_file.get(path, ()):
            if node.template:
                nodes.append(node)
            nodes += yaml_nodes.generic_tests(self.layout.packages[node.package], node, path)
            if node.kind is Kind.SOURCE:
                nodes += yaml_nodes.freshness_check(node, path)
        return nodes

    @cached_property
    def _hooks(self) -> list[Node]:
        hooks = list(yaml_nodes.run_hooks(self.layout)) if inputs.is_file(self.layout.root / PROJECT_FILE) else []
        for node in self.nodes:
            if node.package == self.layout.name and node.place.path.suffix.lower() in (".csv", ".py"):
                hooks += yaml_nodes.hooks_without_a_sql_file(self.layout, node)
        return hooks

    @cached_property
    def _by_file(self) -> dict[Path, list[Node]]:
        return _grouped((node.place.path, node) for node in self.nodes)

    @cached_property
    def _by_properties_file(self) -> dict[Path, list[Node]]:
        described = (*self.nodes, *self.sources)
        return _grouped((node.properties_place.path, node) for node in described if node.properties_place)

    @staticmethod
    def has_sql_file(node: Node) -> bool:
        return node.place.path.suffix.lower() not in (".csv", ".py", ".yml", ".yaml")

    @cached_property
    def graph(self) -> Mapping[str, Any]:
        return graph.graph(self)

    @cached_property
    def runtime_config(self) -> Mapping[str, Any]:
        return graph.runtime_config(self.layout)

    # Settings

    def config(self, node: Node) -> Mapping[str, Any]:
        """Return a node's merged settings. `materialized`, `enabled`, `tags`, `meta` and `grants` are always there."""
        return self._parse(node).config

    def config_calls(self, node: Node) -> list[settings.Scope]:
        return self._parse(node).config_calls if self.has_sql_file(node) else []

    def may_be_enabled(self, node: Node) -> bool:
        return bool(self.config(node)["enabled"]) or self._parse(node).is_switchable

    def _parse(self, node: Node) -> _Parsed:
        if node not in self._parsed:
            scenario = Scenario(Unknowns())
            context = self._run_parse_phase(node, scenario)
            with context.running():
                config = context.settings()
                with scenario.working_out("enabled"):
                    config["enabled"] = context.is_enabled()
            is_switchable = bool(scenario.enabling_offers or scenario.offers)
            calls = deeply_plain(context.config_calls)
            self._parsed[node] = _Parsed(deeply_plain(config), calls, context.references, is_switchable)
        return self._parsed[node]

    def _run_parse_phase(self, node: Node, scenario: Scenario) -> Context:
        """If the template fails, its settings so far are kept. The failure is reported when the node is rendered."""
        context = Context(self, node, scenario)
        if not self.has_sql_file(node) and node.kind is not Kind.SNAPSHOT:
            return context
        body = None
        with context.running():
            try:
                body = self.layout.contents.body(node)
                deque(context.run(body.template), maxlen=0)
            except Exception:  # A template can raise anything that Python can.
                if body and not context.config_calls and any(word in body.text for word in _NAMING_SETTINGS):
                    context.config_calls.append({"schema": context.unknown(Source.MISSING, "`config` has not run")})
        return context

    # Names

    @cached_property
    def quoting(self) -> tuple[bool, ...]:
        given = as_mapping(self.layout.settings.get("quoting"))
        return adapters.quoting(self.dialect, {part: parse_scalar(value) for part, value in given.items()})

    def table_name(self, node: Node) -> TableName:
        """Return the name of a node's table with the default target and variables. Raises RenderError if unknown."""
        return self.dbt_name(node).table_name(self.dialect)

    def dbt_name(self, node: Node, scenario: Scenario | None = None) -> DbtName:
        """A source's name follows the scenario. A model has one name, because it is one relation of the policy."""
        if node.kind is Kind.SOURCE and scenario and naming.is_templated(node):
            return naming.source_name(self, node, scenario)
        if node not in self._names:
            find = naming.source_name if node.kind is Kind.SOURCE else naming.generated_name
            self._names[node] = find(self, node, Scenario(Unknowns()))
        return self._names[node]

    @cached_property
    def by_table(self) -> dict[tuple[str, str], Node]:
        """The nodes of the graph that have a table, by its schema and identifier in lower case."""
        nodes = sorted(filter(self.may_be_enabled, self.nodes), key=lambda node: self.config(node)["enabled"])
        names = ((self.dbt_name(node), node) for node in nodes if self.config(node)["materialized"] != "ephemeral")
        return {(str(name.schema).lower(), str(name.identifier).lower()): node for name, node in names}

    # References

    def dependencies(self, node: Node) -> list[Node]:
        """Return the nodes that a node refers to, as far as is known without asking for any table's columns."""
        found = dict.fromkeys(resolve() for resolve in self._parse(node).references)
        return [other for other in found if other and other is not node]

    def cycle_through(self, node: Node) -> list[Node]:
        """Return the nodes, from this one on, each of which refers to the next and the last to the first, if any."""
        if node.kind not in (Kind.MODEL, Kind.SNAPSHOT):
            return []
        upstream: dict[Node, list[Node]] = {}
        reached_from: dict[Node, Node] = {}
        pending = [node]
        for current in pending:
            is_built = current.kind is not Kind.SOURCE and self.config(current)["enabled"]
            dependencies = self.dependencies(current) if is_built else []
            upstream[current] = [other for other in dependencies if other not in self._after_no_cycle]
            if node in upstream[current]:
                cycle = [current]
                while cycle[-1] is not node:
                    cycle.append(reached_from[cycle[-1]])
                return cycle[::-1]
            new = [other for other in upstream[current] if other not in reached_from]
            reached_from |= dict.fromkeys(new, current)
            pending += new
        with suppress(CycleError):
            TopologicalSorter(upstream).prepare()
            self._after_no_cycle.update(upstream)
        return []

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Node]]:
        return _grouped(((node.source_name, node.name), node) for node in (*self.nodes, *self.sources))

    def resolve_ref(
        self, asking: str, name: str, package: str | None, version: str | None, scenario: Scenario | None
    ) -> Node | None:
        """Return the node that a `ref` in a node of the package `asking` means."""
        candidates = [
            node
            for node in self._by_name.get(("", name), ())
            if package in (None, node.package) and (node.version == version if version else node.is_latest_version)
        ]
        if not candidates and package in (None, *self.layout.packages):
            candidates = self._undeclared_versions(name, version)
        return self._choose(candidates, asking, scenario)

    def _undeclared_versions(self, name: str, version: str | None) -> list[Node]:
        """Take a file such as `orders_v2.sql` for a version, although no properties file says so."""
        numbered = {node.name.rpartition("_v")[2]: node for node in self._by_unversioned_name.get(name, ())}
        chosen = numbered.get(version or max(numbered, key=lambda number: (len(number), number), default=""))
        return [chosen] if chosen else []

    @cached_property
    def _by_unversioned_name(self) -> dict[str, list[Node]]:
        names = ((node.name.rpartition("_v"), node) for node in self.nodes if node.kind is Kind.MODEL)
        return _grouped((name, node) for (name, _, number), node in names if number.isdecimal())

    def resolve_source(self, asking: str, source: str, table: str, scenario: Scenario | None) -> Node | None:
        return self._choose(self._by_name.get((source, table), []), asking, scenario)

    def _choose(self, candidates: Sequence[Node], asking: str, scenario: Scenario | None) -> Node | None:
        """Of namesakes, dbt takes one that is enabled: the project's, or else the asking package's."""
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        order = [self.layout.name, asking]
        if as_mapping(self.layout.settings.get("flags")).get("require_ref_searches_node_package_before_root"):
            order.reverse()
        ranked = sorted(candidates, key=lambda node: order.index(node.package) if node.package in order else 2)
        return next((node for node in ranked if self._is_enabled(node, scenario)), ranked[0])

    def _is_enabled(self, node: Node, scenario: Scenario | None) -> bool:
        if scenario is None:
            return bool(self.config(node)["enabled"])
        # What would enable the other node changes the SQL of the one that refers to it.
        own = Scenario(scenario.unknowns, scenario.assumed)
        context = self._run_parse_phase(node, own)
        with context.running(), own.working_out("enabled"):
            is_enabled = context.is_enabled()
        for change in own.enabling_offers.values():
            scenario.offer(*change)
        return is_enabled

    # SQL

    def note_missing(self, unknown: UnknownText) -> None:
        if unknown.variable and unknown.source is Source.GIVEN:
            self.optional_variables[unknown.variable] = None
        elif unknown.variable:
            self.missing_variables[unknown.variable] = None

    @cached_property
    def manifest(self) -> Manifest | None:
        path = self.options.manifest or self.layout.folders["built"][0] / "manifest.json"
        return Manifest(path) if self.options.manifest or inputs.is_file(path) else None

    def render(self, node: Node, warehouse: Warehouse, text: str | None = None) -> Rendered:
        """Render a node for each way in which dbt may run it. `text` takes the place of its file's content."""
        if node.place.path.suffix.lower() in (".csv", ".py"):
            return Rendered()
        return rendering.render(self, node, warehouse, self.layout.contents.body(node, text))


def _grouped(pairs: Iterator[tuple[Any, Node]]) -> dict[Any, list[Node]]:
    groups: dict[Any, list[Node]] = {}
    for key, node in pairs:
        groups.setdefault(key, []).append(node)
    return groups
