"""PostgreSQL's custom settings: those from which row policies read the context, and the functions that set others."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sqlpolicy.analysis.resolver.names import Names, SearchPath
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import Analysis
from sqlpolicy.catalog.objects import FIRST_USER_OID, Routine
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.plans import is_declared
from sqlpolicy.problems import NOWHERE
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.native import Node
from sqlpolicy.sql.postgres.statements import statements
from sqlpolicy.sql.tree import Name

_MOST_NESTED_CALLS = 4


class Place(NamedTuple):
    """A setting, and the keys that lead to a value if the setting holds JSON."""

    setting: str
    keys: tuple[str, ...] = ()


_SUPABASE_CLAIMS = "request.jwt.claims"
_SUPABASE_FUNCTIONS = {
    ("auth", "jwt"): [Place(_SUPABASE_CLAIMS)],
    **{
        ("auth", function): [Place(f"request.jwt.claim.{claim}"), Place(_SUPABASE_CLAIMS, (claim,))]
        for function, claim in (("uid", "sub"), ("role", "role"), ("email", "email"))
    },
}
"""What Supabase's own functions read. Their bodies are not in a project's schema files."""


class SessionSettings:
    """Turns a request's context into the settings for its transaction."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self.places: dict[str, list[Place]] = {}
        """For each name that has an expression, where the expression reads it. It is empty if that is not known."""
        if caller.catalog.dialect.is_postgres:
            for name, expression in caller.roles.context.items():
                path = SearchPath.of(caller.catalog, expression.search_path, caller.settings.rights)
                self.places[name] = list(self._in_query(f"SELECT {expression.text}", path, 0))

    def for_values(self, values: Mapping[str, object]) -> dict[str, str]:
        settings: dict[str, Any] = {}
        for name, places in self.places.items():
            if (value := values.get(name)) is not None:
                for place in places:
                    _put(settings, (place.setting, *place.keys), value)
        return {
            setting: json.dumps(value, default=str) if isinstance(value, dict | bool) else str(value)
            for setting, value in settings.items()
        }

    def _in_query(self, sql: str, path: SearchPath, depth: int) -> Iterator[Place]:
        parsed = list(statements(sql.encode()))
        if len(parsed) == 1 and parsed[0].tag == "SelectStmt":
            yield from self._in_select(parsed[0].node, path, depth)

    def _in_select(self, select: Node, path: SearchPath, depth: int) -> Iterator[Place]:
        targets = list(nodes.children(select, "targetList"))
        if len(targets) == 1 and "fromClause" not in select:
            yield from self._in_expression(targets[0]["val"], path, depth)

    def _in_expression(self, expression: Node, path: SearchPath, depth: int) -> Iterator[Place]:
        """Yield each place whose value the expression passes on unchanged, apart from its type."""
        kind, node = nodes.untag(expression)
        if kind == "TypeCast":
            yield from self._in_expression(node["arg"], path, depth)
        elif kind == "CoalesceExpr":
            for argument in node["args"]:
                yield from self._in_expression(argument, path, depth)
        elif kind == "SubLink" and node["subLinkType"] == "EXPR_SUBLINK":
            yield from self._in_select(node["subselect"]["SelectStmt"], path, depth)
        elif kind == "A_Expr" and node["kind"] == "AEXPR_NULLIF":
            yield from self._in_expression(node["lexpr"], path, depth)
        elif kind == "A_Expr" and nodes.strings(node["name"]) in (("->",), ("->>",)) and "lexpr" in node:
            if key := _string(node["rexpr"]):
                for place in self._in_expression(node["lexpr"], path, depth):
                    yield Place(place.setting, (*place.keys, key))
        elif kind == "FuncCall":
            yield from self._in_call(nodes.strings(node["funcname"]), node.get("args", []), path, depth)

    def _in_call(self, name: Name, arguments: list[Node], path: SearchPath, depth: int) -> Iterator[Place]:
        if name in (("current_setting",), ("pg_catalog", "current_setting")) and arguments:
            setting = _string(arguments[0])
            if "." in setting:  # The server's own settings, such as `role`, have no dot and are never set.
                yield Place(setting.lower())
        elif not arguments and depth < _MOST_NESTED_CALLS:
            routines = Names(self._caller.catalog, path, Analysis()).overloads(Routine, name, NOWHERE)
            code = next((routine.code for routine in routines if not routine.signature), None)
            if code and code.language == "sql" and code.source:
                yield from self._in_query(code.source, path, depth + 1)
            else:
                yield from _SUPABASE_FUNCTIONS.get((name[0], name[-1]), ())


def routines_leaving_state(catalog: Catalog) -> frozenset[int]:
    """The oids of the routines that the guard allows, and after which a session may differ from a new one.

    A SET clause defines its custom setting for good, and a function that the policy declares may do anything.
    The guard refuses any other function that changes a setting.
    """
    if not catalog.dialect.is_postgres:
        return frozenset()
    return frozenset(
        routine.oid
        for routine in catalog.all(Routine)
        if routine.oid >= FIRST_USER_OID
        and routine.code
        and (is_declared(routine) or any("." in name for name in routine.code.settings))
    )


def _string(expression: Node) -> str:
    """The value of a string constant, which may be cast, or "" for any other expression."""
    while "TypeCast" in expression:
        expression = expression["TypeCast"]["arg"]
    return str(expression.get("A_Const", {}).get("sval", {}).get("sval", ""))


def _put(document: dict[str, Any], keys: tuple[str, ...], value: object) -> None:
    """Put a value into nested objects. One name may stand for a whole object and another for a key: the key wins."""
    for key in keys[:-1]:
        if not isinstance(document.get(key), dict):
            document[key] = {}
        document = document[key]
    document.setdefault(keys[-1], value)
