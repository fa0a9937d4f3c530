"""Opens a DuckDB file, and reads its schema. DuckDB has no users, so there are no grants to read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlpolicy.catalog.live.source import HEADING, SECRET, Snapshot, driver, is_duckdb_file
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.sql.dialects import get_dialect
from sqlpolicy.sql.generic import defaults, lexer

SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "lock_configuration": True,
}
"""These keep a connection from other files, the network, extensions, stored secrets and Python's variables."""
_OWN = "database_name = system.main.current_database()"
_DIALECT = get_dialect("duckdb")


@contextmanager
def connected(file: str, **options: object) -> Iterator[Any]:
    """Open a database file read-only. An error of DuckDB that leaves the block becomes a SqlPolicyError."""
    duckdb = driver("duckdb", "duckdb")
    path = Path(file)
    if not is_duckdb_file(path):  # Given another kind of file, DuckDB would load an extension to read it.
        shown = "--db" if "@" in file else file  # A mistyped address may hold a password.
        raise SqlPolicyError(f"{shown}: {'not a DuckDB database' if path.exists() else 'no such DuckDB file'}")
    try:
        with closing(duckdb.connect(str(path.absolute()), read_only=True, config=options | SETTINGS)) as connection:
            yield connection
    except duckdb.Error as error:
        raise SqlPolicyError(f"{file}: cannot be read as a DuckDB database: {' '.join(str(error).split())}") from None


def read(file: str) -> Snapshot:
    with connected(file) as connection:
        (database,) = connection.execute("SELECT system.main.current_database()").fetchone()
        schema = "".join(f"{statement};\n" for statement in _schema_statements(connection))
    return Snapshot("duckdb", 0, _DIALECT.fold(database), HEADING + schema, "")


def _listed(connection: Any, columns: str, kind: str, rest: str = "") -> list[Any]:
    """Return rows of one of DuckDB's lists of objects, such as `duckdb_tables()`, for this file alone."""
    rows: list[Any] = connection.execute(
        f"SELECT {columns} FROM system.main.duckdb_{kind}() WHERE {_OWN} {rest or 'ORDER BY ALL'}"
    ).fetchall()
    return rows


def _name(*parts: str) -> str:
    return ".".join(map(_DIALECT.quoted, parts))


def _names(columns: list[str]) -> str:
    return ", ".join(map(_DIALECT.quoted, columns))


def _schema_statements(connection: Any) -> Iterator[str]:
    for (schema,) in _listed(connection, "schema_name", "schemas"):
        if schema != _DIALECT.default_schema:
            yield f"CREATE SCHEMA {_name(schema)}"
    for schema, sequence in _listed(connection, "schema_name, sequence_name", "sequences"):
        yield f"CREATE SEQUENCE {_name(schema, sequence)}"
    yield from _tables(connection)
    macros = list(_macros(connection))
    yield from macros
    views = [
        sql.rstrip().removesuffix(";") for _, _, sql in _listed(connection, "schema_name, view_name, sql", "views")
    ]
    yield from views
    # A macro is resolved when it is created, and may use a view or a later macro.
    yield from macros if views or len(macros) > 1 else ()


def _tables(connection: Any) -> Iterator[str]:
    """Yield each table with its keys and comments. Checks are left out, as their constants may be passwords."""
    items = defaultdict(list)
    comments: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    columns = "schema_name, table_name, column_index, column_name, data_type, column_default, comment"
    for schema, table, _, column, type_, default, comment in _listed(connection, columns, "columns"):
        items[schema, table].append(f"{_name(column)} {type_}{_default_clause(default or '')}")
        comments[schema, table] += _comment("COLUMN", _name(schema, table, column), comment)
    keys = "schema_name, table_name, constraint_type, constraint_column_names, referenced_table"
    keys += ", referenced_column_names"
    for schema, table, kind, key, target, referenced in _listed(connection, keys, "constraints"):
        if kind == "FOREIGN KEY":
            references = f"REFERENCES {_name(schema, target)} ({_names(referenced)})"
            items[schema, table].append(f"{kind} ({_names(key)}) {references}")
        elif kind in ("PRIMARY KEY", "UNIQUE"):
            items[schema, table].append(f"{kind} ({_names(key)})")
    for schema, table, comment in _listed(connection, "schema_name, table_name, comment", "tables"):
        lines = ",".join(f"\n  {item}" for item in items[schema, table])
        yield f"CREATE TABLE {_name(schema, table)} ({lines}\n)"
        yield from _comment("TABLE", _name(schema, table), comment)
        yield from comments[schema, table]


def _default_clause(expression: str) -> str:
    """A DEFAULT clause that uses the same sequences and macros as the expression, or "". It has no constants."""
    tokens = list(lexer.tokens("duckdb", f"DEFAULT {expression}".encode()))
    calls = []
    for kind, name in defaults.sources(_DIALECT, tokens):
        if kind != "call":
            sequence = "'" + ".".join(name).replace("'", "''") + "'" if name else "NULL"
            calls.append(f"{'currval' if kind == 'last' else 'nextval'}({sequence})")
        elif name[-1] not in _DIALECT.library.functions:
            calls.append(f"{_name(*name)}()")
    return f" DEFAULT ({' + '.join(calls)})" if calls else ""


def _comment(kind: str, name: str, text: str | None) -> list[str]:
    if not text or SECRET.search(text.encode()):
        return []
    plain = " ".join(text.replace("'", "''").split())
    return [f"COMMENT ON {kind} {name} IS '{plain}'"]


def _macros(connection: Any) -> Iterator[str]:
    """Yield each macro. Overloads are not told apart, so those of one name become one macro with all their bodies."""
    overloads = defaultdict(list)
    columns = "schema_name, function_name, function_type, parameters, macro_definition"
    for schema, name, kind, parameters, body in _listed(connection, columns, "functions"):
        overloads[schema, name].append((kind, parameters, body))
    for (schema, name), definitions in overloads.items():
        parameters = list(dict.fromkeys(parameter for _, names, _ in definitions for parameter in names))
        (kind, _, body), *others = definitions
        if others:
            body = f"row({', '.join(f'({body})' for _, _, body in definitions)})"
        table = "TABLE " if kind == "table_macro" and not others else ""
        yield f"CREATE OR REPLACE MACRO {_name(schema, name)}({_names(parameters)}) AS {table}{body}"
