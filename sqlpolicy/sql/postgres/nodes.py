"""Small readers for the parts that many parse nodes share."""

from collections.abc import Iterator
from typing import Any

from sqlpolicy.problems import NOWHERE
from sqlpolicy.sql import tree
from sqlpolicy.sql.postgres.native import Node


def strings(items: list[Node] | None) -> tree.Name:
    if not items:
        return ()
    if len(items) == 1:
        return (items[0]["String"].get("sval", ""),)
    return tuple([item["String"].get("sval", "") for item in items])


def untag(node: Node) -> tuple[str, Node]:
    """The type and the fields of a node that is wrapped as `{type: fields}`."""
    ((kind, fields),) = node.items()
    return kind, fields


def each(node: Node, key: str) -> Iterator[Node]:
    """The fields of each node in the list under `key`."""
    return (untag(item)[1] for item in node.get(key, ()) if item)


def dotted_name(node: Node) -> tree.Name:
    """The name in a String, a List of Strings or a TypeName."""
    kind, fields = untag(node)
    return (fields["sval"],) if kind == "String" else strings(fields.get("items") or fields["names"])


def relation_name(node: Node) -> tree.Name:
    if "schemaname" not in node:
        return (node["relname"],)
    name = node["schemaname"], node["relname"]
    return (node["catalogname"], *name) if "catalogname" in node else name


def position(node: Node) -> int:
    at: int = node.get("location", NOWHERE)
    return at


def type_name(node: Node) -> tree.TypeName:
    return tree.TypeName(strings(node["names"]), "arrayBounds" in node, position(node))


def options(node: Node, key: str = "options") -> dict[str, Any]:
    """The DefElem list under `key`, with scalars unwrapped. An option without a value is True."""
    return {item["defname"]: _value(item["arg"]) if "arg" in item else True for item in each(node, key)}


def _value(node: Node) -> Any:
    kind, fields = untag(node)
    if kind == "Boolean":
        return fields.get("boolval", False)
    if kind == "Integer":
        return fields.get("ival", 0)
    return fields.get("sval", "") if kind == "String" else node


def is_on(value: Any) -> bool:
    """Read a Boolean option as the server does: any prefix of `true` or `yes`, `on`, or 1."""
    word = (dotted_name(value)[-1] if isinstance(value, dict) else str(value)).strip().lower()
    return word in ("on", "1") or (word != "" and ("true".startswith(word) or "yes".startswith(word)))


def setting_values(node: Node) -> tree.Name:
    """The values of a SET. Each is one item of a list such as the search path, even if it holds a comma."""
    values = []
    for item in each(node, "args"):
        kind = next((key for key in ("sval", "ival", "fval") if key in item), None)
        values.append(str(item[kind].get(kind, 0 if kind == "ival" else "")) if kind else "")
    return tuple(values)


def descendants(node: Node) -> Iterator[Node]:
    """The fields of the node, and of every node below it."""
    pending: list[Any] = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item


def called_names(node: Node) -> Iterator[tree.Name]:
    return (strings(each["funcname"]) for each in descendants(node) if "funcname" in each)
