"""MySQL's or MariaDB's schema and grants, from SHOW. The user must see every table, and may read mysql.user."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.live.source import HEADING, Snapshot, driver, failure
from sqlpolicy.sql.dialects import named
from sqlpolicy.sql.glot import lexer

_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_SYSTEM_USERS = ("", "mariadb.sys", "mysql.infoschema", "mysql.session", "mysql.sys")
Ask = Callable[..., list[tuple[Any, ...]]]
_quoted = named("mysql").quoted


def read(address: str) -> Snapshot:
    pymysql = driver("pymysql", "mysql")
    try:
        url = urlsplit(address)
        port, options = url.port or 3306, dict(parse_qsl(url.query))
    except ValueError:
        raise SqlPolicyError("the address of the database is not valid; percent-encode its password") from None
    database, password = unquote(url.path[1:]), unquote(url.password or "")
    if not database or not set(options) <= set(_OPTIONS):
        raise SqlPolicyError(f"write the address as mysql://USER@HOST/DATABASE; its options are {', '.join(_OPTIONS)}")
    place = {"host": url.hostname or "localhost", "port": port, "database": database, "connect_timeout": 10, **options}
    try:
        with pymysql.connect(user=unquote(url.username or "") or None, password=password, **place) as connection:
            cursor = connection.cursor()

            def ask(sql: str, *values: str) -> list[tuple[Any, ...]]:
                cursor.execute(sql, values or None)
                return list(cursor.fetchall())

            ask("SET SESSION TRANSACTION READ ONLY")
            ask("SET SESSION sql_mode = '', sql_quote_show_create = 1")
            dialect = "mariadb" if "MariaDB" in ask("SELECT version()")[0][0] else "mysql"
            schema = "".join(f"{each};\n" for each in _schema(ask, database))
            grants = "".join(f"{each};\n" for each in _grants(ask, dialect, database))
            return Snapshot(dialect, 0, database, HEADING + schema, grants)
    except pymysql.MySQLError as error:
        raise failure(error, address, password) from None


def _schema(ask: Ask, database: str) -> Iterator[str]:
    """Only names are kept of tables and routines: their options and bodies may hold passwords."""
    columns: dict[str, list[str]] = {}
    listing = "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = %s"
    for table, column, type_ in ask(f"{listing} ORDER BY ordinal_position", database):
        columns.setdefault(table, []).append(
            f"\n  {_quoted(column)} {type_.decode() if isinstance(type_, bytes) else type_}"
        )
    routines = (
        "SELECT routine_type, routine_name, security_type FROM information_schema.routines WHERE routine_schema = %s"
    )
    for kind, name, security in sorted(ask(routines, database)):
        result = "RETURNS int " * (kind == "FUNCTION")
        yield f"CREATE {kind} {_quoted(name)}() {result}SQL SECURITY {security} {'RETURN' if result else 'DO'} 0"
    for name, kind in sorted(ask("SHOW FULL TABLES"), key=lambda row: (row[1] == "VIEW", row[0])):
        if kind == "VIEW":
            yield ask(f"SHOW CREATE VIEW {_quoted(name)}")[0][1]
        elif kind == "SEQUENCE":
            yield f"CREATE SEQUENCE {_quoted(name)}"
        else:
            yield f"CREATE TABLE {_quoted(name)} ({','.join(columns[name])}\n)"


def _grants(ask: Ask, dialect: str, database: str) -> Iterator[str]:
    is_role = "is_role = 'Y'" if dialect == "mariadb" else "account_locked = 'Y' AND authentication_string = ''"
    accounts = [
        row for row in sorted(ask(f"SELECT user, host, {is_role} FROM mysql.user")) if row[0] not in _SYSTEM_USERS
    ]
    names = [_quoted(user) + f"@{_quoted(host)}" * bool(host) for user, host, _ in accounts]
    for name, (user, _, role) in zip(names, accounts, strict=True):
        yield from [f"CREATE {'ROLE' if role else 'USER'} {name}"] * (user != "PUBLIC")
    lines = (row[0] for name in names for row in ask(f"SHOW GRANTS FOR {name}"))
    yield from dict.fromkeys(filter(None, (_relevant(dialect, line, database) for line in lines)))
    if dialect == "mysql":
        defaults: dict[str, list[str]] = {}
        for user, host, role, its in ask(
            "SELECT user, host, default_role_user, default_role_host FROM mysql.default_roles"
        ):
            defaults.setdefault(f"{_quoted(user)}@{_quoted(host)}", []).append(f"{_quoted(role)}@{_quoted(its)}")
        yield from (f"SET DEFAULT ROLE {', '.join(roles)} TO {user}" for user, roles in defaults.items())


def _relevant(dialect: str, line: str, database: str) -> str:
    """The grant without its password. Nothing, if it is on a table or a routine of another database."""
    tokens = list(lexer.tokens(dialect, line.encode()))
    keys = [each.key for each in tokens]
    if "." in keys and keys[keys.index(".") + 1] != "*" and tokens[keys.index(".") - 1].text != database:
        return ""
    return line.encode()[: tokens[keys.index("identified")].start].decode() if "identified" in keys else line
