"""CREATE EXTENSION."""

from sqlpolicy.catalog import builtins
from sqlpolicy.catalog.objects import SYSTEM_SCHEMA, Extension, Schema
from sqlpolicy.ddl import creation, lookup
from sqlpolicy.ddl.state import State
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.native import Node


def create_extension(state: State, node: Node) -> None:
    name, chosen = node["extname"], nodes.options(node).get("schema")
    if name != "plpgsql" and creation.is_free(state, Extension, 0, name, node):
        _install(state, name, chosen)


def _install(state: State, name: str, chosen: str | None) -> None:
    known = builtins.contrib(name, state.catalog.version)
    requires, trusted = known or ([], False)
    if trusted:
        state.need("CREATE", state.catalog.database)
    else:
        state.need_superuser()
    members: tuple[int, ...] = ()
    if known:
        for required in requires:
            if not state.catalog.find(Extension, 0, required):
                _install(state, required, chosen)
        schema = lookup.top_level(state, Schema, chosen).oid if chosen else state.path.creation or SYSTEM_SCHEMA
        members = builtins.install(state.edit(), name, schema)
    else:
        state.change(state.catalog.database, complete=False)
    state.put(Extension(oid=state.edit().new_oid(), name=name, owner=state.role, members=members))
