"""The built-in functions that anyone may call, and that untrusted SQL may not."""

from sqlpolicy.catalog.objects import Routine

_NAMED = "regclass regcollation regnamespace regoper regoperator regproc regprocedure regrole regtype aclitem"
CATALOG_TYPES = frozenset(_NAMED.split())
"""Their values are shown as the names of objects."""
_LOOKING_UP = CATALOG_TYPES | {"oid", "cstring", "internal"}
_HARMLESS = frozenset(("pg_size_pretty", "pg_size_bytes", "pg_column_size"))
_UNSAFE_PREFIXES = ("pg_sleep", "pg_advisory_", "pg_try_advisory_", "lo_", "dblink", "postgres_fdw_", "binary_upgrade_")
_POSTGRES = {
    "writes": "nextval setval txid_current pg_current_xact_id",
    "session": "set_config setseed set_limit isn_weak",
    "unsafe_functions": """
        pg_notify loread lowrite pg_logical_emit_message pg_export_snapshot pg_cancel_backend pg_terminate_backend
    """,
    "system_catalogs": "current_setting current_schemas current_query row_security_active txid_status",
}
_OTHERS = {
    "writes": "nextval setval",
    "session": "setseed last_insert_id",
    "unsafe_functions": """
        sleep sleep_ms benchmark get_lock release_lock release_all_locks master_pos_wait source_pos_wait
        master_gtid_wait wait_for_executed_gtid_set
    """,
    "system_catalogs": """
        current_setting col_name col_length columnproperty object_name object_id object_definition get_ddl
        objectproperty objectpropertyex object_schema_name schema_id schema_name db_id type_id type_name index_col
    """,
}
_BY_NAME, _BY_OTHER_NAME = (
    {name: limit for limit, names in table.items() for name in names.split()} for table in (_POSTGRES, _OTHERS)
)


def postgres_limit(routine: Routine) -> str | None:
    """Most of those that look into the catalogs are known by their prefix, or by taking or giving an object."""
    name = routine.builtin
    if not name or name in _HARMLESS:
        return None
    if name in _BY_NAME:
        return _BY_NAME[name]
    if name.startswith(_UNSAFE_PREFIXES):
        return "unsafe_functions"
    types = {each.name for each in (*routine.signature, routine.returns) if each}
    looks_up = routine.kind != "aggregate" and not types.isdisjoint(_LOOKING_UP)
    return "system_catalogs" if looks_up or name.startswith(("pg_", "_pg_", "has_", "ssl_")) else None


def other_limit(name: str) -> str | None:
    if name.startswith("system$"):
        return "unsafe_functions"
    return "system_catalogs" if name.startswith(("pg_", "has_", "duckdb_", "pragma_")) else _BY_OTHER_NAME.get(name)
