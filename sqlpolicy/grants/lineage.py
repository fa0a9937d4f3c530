"""Finds where the values of a table or column come from and where they go, for `sqlpolicy lineage`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sqlpolicy.analysis.lineage.inputs import UNLISTED, TableColumn
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.grants.lookup import find_table
from sqlpolicy.grants.policy_access import PolicyAccess
from sqlpolicy.policy.labels.graph import LineageGraph, Node
from sqlpolicy.policy.labels.propagation import Labels, by_object
from sqlpolicy.policy.policy_file import PolicyFile

UPSTREAM = "upstream"
DOWNSTREAM = "downstream"
_DEEPEST_INDENT = 40

Edge = tuple[Node, Node]
"""A value flows from the first node into the second."""


@dataclass(frozen=True)
class LineageReport:
    name: str
    columns: list[Node]
    """The column that was asked for, or all those of the table."""
    directions: Sequence[str]
    labels: Labels

    @property
    def graph(self) -> LineageGraph:
        return self.labels.graph

    def step(self, direction: str) -> Callable[[Node], Sequence[Node]]:
        """The function that gives a node's neighbours in a direction."""
        return self.graph.inputs if direction == UPSTREAM else self.graph.outputs

    def reached(self, direction: str, starts: Sequence[Node]) -> list[Node]:
        """The starts, and every node in a direction from them, the nearest first."""
        nodes = list(starts)
        seen = set(nodes)
        for node in nodes:
            new_nodes = [neighbour for neighbour in self.step(direction)(node) if neighbour not in seen]
            seen.update(new_nodes)
            nodes += new_nodes
        return nodes

    def edges(self) -> list[Edge]:
        edges: dict[Edge, None] = {}
        for direction in self.directions:
            for node in self.reached(direction, self.columns):
                for neighbour in self.step(direction)(node):
                    edges[(neighbour, node) if direction == UPSTREAM else (node, neighbour)] = None
        return list(edges)

    def nodes(self) -> list[Node]:
        reached = (node for direction in self.directions for node in self.reached(direction, self.columns))
        return list(dict.fromkeys(reached))


def find_lineage(policy: PolicyFile, name: str, directions: Sequence[str]) -> LineageReport:
    """Report on `table` or `table.column`. An unknown name raises SqlPolicyError."""
    policy_access = PolicyAccess(policy)
    table, column = find_table(policy_access, name, allows_unlisted=True)
    names = [column] if column else [*table.by_name]
    if not column and table.has_unknown_columns:
        names.append(UNLISTED)
    labels = policy_access.roles.labels_with_graph().including([TableColumn(table, name) for name in names])
    graph = labels.graph
    if not column:
        names = list(dict.fromkeys((*graph.column_names(table), *names)))
    columns = [Node(table.oid, name) for name in names]
    full_name = graph.name(columns[0]) if column else graph.object_name(Node(table.oid))
    return LineageReport(full_name, columns, directions, labels)


def as_text(report: LineageReport) -> Iterator[str]:
    """Yield a tree for each column. `<-` leads to where a value comes from, and `->` to where it goes."""
    for index, column in enumerate(report.columns):
        if index:
            yield ""
        yield _described(report, column)
        for direction in report.directions:
            yield from _tree(report, column, direction)
    if not report.columns:
        yield f"{report.name} has no columns."


def _tree(report: LineageReport, root: Node, direction: str) -> Iterator[str]:
    """A node that is met again is not expanded again, so the output grows only as the graph does."""
    step = report.step(direction)
    arrow = "<-" if direction == UPSTREAM else "->"
    if not step(root):
        yield f"  {arrow} {'no other column' if direction == UPSTREAM else 'no view, model or function'}"
    expanded = {root}
    stack = [(neighbour, 1) for neighbour in reversed(step(root))]
    while stack:
        node, depth = stack.pop()
        is_repeat = node in expanded and bool(step(node))
        indent = "  " * min(depth, _DEEPEST_INDENT)
        yield f"{indent}{arrow} {_described(report, node)}{', as above' if is_repeat else ''}"
        if node not in expanded:
            expanded.add(node)
            stack += [(neighbour, depth + 1) for neighbour in reversed(step(node))]


def _described(report: LineageReport, node: Node) -> str:
    return f"{report.graph.name(node)} ({'; '.join([report.graph.kind(node), *_remarks(report, node)])})"


def _remarks(report: LineageReport, node: Node) -> Iterator[str]:
    if labels := report.labels.on(node):
        yield ", ".join(labels)
    if cleared := report.labels.cleared_at(node):
        yield f"cleared of {', '.join(cleared)}"
    if not report.graph.is_exact(node):
        yield "may come from any of its inputs"


def as_json(report: LineageReport) -> dict[str, object]:
    graph = report.graph
    return {
        "name": report.name,
        "columns": [_column_as_json(report, column) for column in report.columns],
        "nodes": [
            {
                "name": graph.name(node),
                "object": graph.object_name(node),
                "column": node.column or None,
                "kind": graph.kind(node),
                "labels": report.labels.on(node),
                "cleared": report.labels.cleared_at(node),
                "exact": graph.is_exact(node),
            }
            for node in report.nodes()
        ],
        "edges": [{"from": graph.name(source), "to": graph.name(target)} for source, target in report.edges()],
    }


def _column_as_json(report: LineageReport, column: Node) -> dict[str, object]:
    fields: dict[str, object] = {"name": report.graph.name(column), "labels": report.labels.on(column)}
    for direction in report.directions:
        fields[direction] = list(map(report.graph.name, report.reached(direction, [column])[1:]))
    return fields


def as_mermaid(report: LineageReport) -> Iterator[str]:
    """Yield a flowchart with a box for each relation. A dotted arrow is a flow that is only possible."""
    graph = report.graph
    ids = {node: f"n{number}" for number, node in enumerate(report.nodes(), 1)}
    yield "flowchart LR"
    for number, nodes in enumerate(by_object(ids).values(), 1):
        yield f'  subgraph t{number}["{_mermaid_text(graph.object_name(nodes[0]))}"]'
        for node in nodes:
            text = node.column if isinstance(graph.object(node), Relation) else "result"
            notes = [*report.labels.on(node), *(f"cleared of {label}" for label in report.labels.cleared_at(node))]
            if notes:
                text += f" ({', '.join(notes)})"
            yield f'    {ids[node]}["{_mermaid_text(text)}"]'
        yield "  end"
    for source, target in report.edges():
        yield f"  {ids[source]} {'-->' if graph.is_exact(target) else '-.->'} {ids[target]}"
    if labelled := [ids[node] for node in ids if report.labels.on(node)]:
        yield "  classDef labelled stroke:#b42318,stroke-width:2px"
        yield f"  class {','.join(labelled)} labelled"


def _mermaid_text(text: str) -> str:
    """Write every character that Mermaid, Markdown or HTML might obey as an entity code."""
    return "".join(_mermaid_character(text, index) for index in range(len(text)))


def _mermaid_character(text: str, index: int) -> str:
    character = text[index]
    is_inside_a_word = 0 < index < len(text) - 1 and text[index - 1].isalnum() and text[index + 1].isalnum()
    if character.isalnum() or character in " ()," or (character in "_." and is_inside_a_word):
        return character
    return f"#{ord(character)};"
