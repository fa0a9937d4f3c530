"""Runs a query on MySQL or MariaDB."""

from time import monotonic
from typing import Any

from sqlpolicy.catalog.live import mysql
from sqlpolicy.catalog.live.source import driver
from sqlpolicy.guard.drivers.base import (
    PLAIN_REQUEST,
    Bounds,
    Database,
    QueryError,
    Request,
    Rows,
    limited_rows,
    timeout_error,
)
from sqlpolicy.guard.drivers.read_limit import read_limit

_TIMEOUTS = (1969, 3024)
_INTERRUPTIONS = (1053, 1317, 1927, 2006, 2013)
"""The codes for a query or a connection that was ended. The time limit is one cause, and a restart is another."""
_QUERY_TEXT_ERRORS = (1052, 1054, 1055, 1056, 1060, 1064, 1066, 1111, 1140, 1222, 1241, 1242, 1248, 1582)
"""The codes of the MySQL errors whose messages are only about the query's text."""
_NO_HINT = "a hint may not change a setting or the time limit"
_SYNTAX_CHANGING_MODES = frozenset(
    ("ANSI", "ANSI_QUOTES", "DB2", "MAXDB", "MSSQL", "NO_BACKSLASH_ESCAPES", "ORACLE", "POSTGRESQL")
)
"""Under these values of sql_mode, the server would parse a query differently from the check."""


class MySql(Database):
    dialects = ("mysql", "mariadb")

    def __init__(self, address: str) -> None:
        self._address = address
        self.run("SELECT 1", Bounds())

    def run(self, sql: str, bounds: Bounds, request: Request = PLAIN_REQUEST) -> Rows:
        pymysql = driver("pymysql", "mysql")
        if "/*+" in sql and any(hint in sql.lower() for hint in ("set_var", "max_execution_time")):
            raise QueryError(_NO_HINT, _NO_HINT)
        conversions = {**pymysql.converters.conversions, pymysql.FIELD_TYPE.TIME: str}
        with mysql.connected(self._address, read_timeout=bounds.seconds + 1, conv=conversions) as connection:
            cursor = connection.cursor()
            cursor.execute("SELECT version(), @@sql_mode")
            version, modes = cursor.fetchone()
            limit = (
                "max_statement_time = %s"
                if "MariaDB" in version
                else "max_execution_time = CAST(%s * 1000 AS UNSIGNED)"
            )
            modes = ",".join(mode for mode in modes.split(",") if mode not in _SYNTAX_CHANGING_MODES)
            cursor.execute(f"SET SESSION {limit}, sql_mode = %s", [max(bounds.seconds, 0.001), modes])
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            with read_limit(connection._sock.fileno(), bounds, is_open=lambda: connection.open):
                return _fetch(connection, sql, bounds)


def _fetch(connection: Any, sql: str, bounds: Bounds) -> Rows:
    pymysql = driver("pymysql", "mysql")
    cursor = connection.cursor(pymysql.cursors.SSCursor)
    deadline = monotonic() + bounds.seconds
    try:
        cursor.execute(sql)
        return limited_rows([column[0] for column in cursor.description or ()], cursor, bounds)
    except pymysql.MySQLError as error:
        code = error.args[0]
        if code in _TIMEOUTS or (code in _INTERRUPTIONS and monotonic() >= deadline):
            raise timeout_error(bounds) from None
        if code in _INTERRUPTIONS:
            raise
        raise QueryError(str(error.args[-1]), f"error {code}", is_about_query_text=code in _QUERY_TEXT_ERRORS) from None
    finally:
        # Without this, the driver reads all the remaining rows when the connection closes.
        if result := connection._result:
            result.unbuffered_active = False
