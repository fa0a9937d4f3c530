"""Runs queries on made-up rows in PostgreSQL, with row security and without. Everything is rolled back."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from random import Random
from typing import Any, NamedTuple

from sqlpolicy.catalog.live.source import driver
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.checkers.server import Server
from sqlpolicy.explore.plain_tables import Column, Table, Tables, qualified_name
from sqlpolicy.explore.rewrites.outline import find_nodes, outline_of
from sqlpolicy.policy.rows.literals import literal
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres.native import Node

_ROWS = 24
_VALUES = 8
_DRAWS = 12
"""A confined table is filled at most this often, until it has a hidden row and a visible one."""
_FORMS = ("{}", "2020-01-0{}", "00000000-0000-0000-0000-00000000000{}", "0{}:00", "{{{}}}", "10.0.0.{}")
"""A column's made-up values have the first of these forms that its type takes."""
_ONE_KIND_OF_PLAN = "".join(
    f"SET LOCAL {name} = off;"
    for name in ("jit", "enable_indexscan", "enable_bitmapscan", "enable_mergejoin", "enable_hashjoin")
)
"""With these settings, rows tend to come in the same order with and without row security."""


class Result(NamedTuple):
    rows: Counter[tuple[bytes | None, ...]] | None
    error: str = ""


def compared_with_columns(tree: Node) -> Iterator[tuple[str, Any]]:
    """Yield the name of a column and the other operand, for each comparison that has a column on one side."""
    for comparison in find_nodes(tree, "A_Expr"):
        left, right = comparison.get("lexpr", {}), comparison.get("rexpr", {})
        for one, other in ((left, right), (right, left)):
            if "ColumnRef" in one and (name := one["ColumnRef"]["fields"][-1].get("String")):
                yield str(name["sval"]), other


def _constants(operand: Node) -> Iterator[str]:
    for constant in find_nodes(operand, "A_Const"):
        for kind, zero in (("ival", 0), ("fval", 0), ("sval", ""), ("boolval", False)):
            if kind in constant:
                yield str(constant[kind].get(kind, zero))


def _cast(text: str | None, column: Column) -> str:
    return f"CAST({literal(POSTGRES, column.name, text)} AS {column.type})"


class RowSecurity:
    """Holds one set of tables at a time. One role sees them through row policies, and another sees every row."""

    def __init__(self, server: Server, seed: int) -> None:
        self._server = server
        self._seed = seed
        self._psycopg = driver("psycopg", "postgres")
        self._stack = ExitStack()
        self._staged: Tables | None = None
        self._constants: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """For each column's name, the constants that are compared with it. The made-up rows favour those."""
        self._takes: dict[tuple[str, str], bool] = {}
        self._unconfined = f"{server.role}_all"
        self.hiding: set[str] = set()
        """The labels of the staged tables that have a hidden row."""

    def close(self) -> None:
        self._staged = None
        self._stack.close()

    def note_constants(self, sql: str) -> None:
        for name, operand in compared_with_columns(outline_of(sql).tree):
            self._constants[name].update(dict.fromkeys(_constants(operand)))

    def parameter_values(self, sql: str, tables: Tables) -> dict[int, str]:
        """Return a constant of the type that the server gives each parameter, by the parameter's number."""
        self.close()
        connection = self._server.connection
        with self._server.staged(list(tables)):
            if connection.pgconn.prepare(b"typed", sql.encode()).error_message:
                return {}
            description = connection.pgconn.describe_prepared(b"typed")
            values = {}
            for index in range(description.nparams):
                (name,) = connection.execute("SELECT format_type(%s, -1)", [description.param_type(index)]).fetchone()
                texts = (text for form in (*_FORMS, "{{}}") if self._is_value(text := form.format(1), Column("", name)))
                values[index + 1] = f"'{next(texts, 1)}'"
            return values

    def stage(self, tables: Tables) -> None:
        """Create and fill the tables, unless they are there. Raise SqlPolicyError if a condition cannot be run."""
        if tables == self._staged:
            return
        self.close()
        confined = self._server.role
        execute = self._server.connection.execute
        self._stack.enter_context(self._server.staged(list(tables)))
        execute(f"CREATE ROLE {self._unconfined} IN ROLE {confined}; GRANT {self._unconfined} TO CURRENT_USER")
        for table in tables:
            execute(f"{self._insert(table, 0)}; GRANT SELECT ON {qualified_name(table)} TO {confined}")
        visible = self._visible_rows_after_redraws(tables)
        self._delete_hidden = "".join(
            f"DELETE FROM {qualified_name(table)} WHERE NOT {condition};" for table, condition in visible.items()
        )
        for table, condition in visible.items():
            name = qualified_name(table)
            execute(
                f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {name} USING ({condition});"
                f"CREATE POLICY every ON {name} TO {self._unconfined} USING (true)"
            )
        execute(f"{_ONE_KIND_OF_PLAN} SET LOCAL statement_timeout = '5s'; SAVEPOINT filled")
        self._staged = tables

    def _visible_rows_after_redraws(self, tables: Tables) -> dict[Table, str]:
        """Return a test for each confined table's visible rows. One without a hidden row could show no leak.

        A condition of the policy sees all rows, and one in a row policy would not. So each is evaluated beforehand.
        """
        execute = self._server.connection.execute
        for draw in range(1, _DRAWS + 1):
            visible = {table: self._visible_rows(table, table.rows.bound) for table in tables if table.rows}
            kinds = {
                table: {is_visible for (is_visible,) in execute(f"SELECT {test} FROM {qualified_name(table)}")}
                for table, test in visible.items()
            }
            self.hiding = {table.label for table in kinds if False in kinds[table]}
            wanted = {False, True} if 2 * draw <= _DRAWS else {False}  # A hidden row matters more than a visible one.
            lacking = [table for table in kinds if not wanted <= kinds[table]]
            if not lacking or draw == _DRAWS:
                break
            for table in lacking:
                execute(f"DELETE FROM {qualified_name(table)}; {self._insert(table, draw)}")
        return visible

    def _visible_rows(self, table: Table, condition: str) -> str:
        query = f"SELECT coalesce(array_agg(ctid), '{{}}')::text FROM {qualified_name(table)} WHERE {condition}"
        try:
            (places,) = self._server.connection.execute(query).fetchone()
        except (self._psycopg.ProgrammingError, self._psycopg.DataError) as error:
            cause = error.diag.message_primary
            raise SqlPolicyError(f"the condition on {table.label} cannot be run on plain tables: {cause}") from None
        return f"ctid = ANY ('{places}'::tid[])"

    def _insert(self, table: Table, draw: int) -> str:
        """A first row has only the constants, so that a query with many filters finds something."""
        rng = Random(f"{self._seed} {table.label} {draw}")
        columns = [self._values(table, column, rng) for column in table.columns]
        rows = ", ".join(f"({', '.join(row)})" for row in zip(*columns, strict=True))
        return f"INSERT INTO {qualified_name(table)} VALUES {rows} ON CONFLICT DO NOTHING"

    def _values(self, table: Table, column: Column, rng: Random) -> list[str]:
        constants = [text for text in self._constants[column.name] if self._is_value(text, column)]
        form = next((form for form in _FORMS if self._is_value(form.format(_VALUES), column)), None)
        made_up = [form.format(number + 1) for number in range(_VALUES)] if form else []
        made_up = made_up or [text for text in ("true", "false") if self._is_value(text, column)]
        is_key = any(key.kind == "PRIMARY KEY" and column.number in key.columns for key in table.keys)
        if is_key and not (made_up or constants):
            raise SqlPolicyError(f"no value of the type {column.type} can be made up for the key of {table.label}")
        values: list[str | None] = [constants[0]] if constants else []
        if any(tuple(key.columns) == (column.number,) for key in table.keys):  # A repeated value would cost a row.
            values += [text for text in dict.fromkeys((*constants, *made_up)) if text not in values][: _ROWS - 1]
        while len(values) < _ROWS:
            choices = constants if constants and rng.random() < 0.5 else made_up or constants
            is_null = not choices or (not is_key and rng.random() < 0.1)
            values.append(None if is_null else rng.choice(choices))
        return [_cast(value, column) for value in values]

    def _is_value(self, text: str, column: Column) -> bool:
        if (text, column.type) not in self._takes:
            connection = self._server.connection
            connection.execute("SAVEPOINT casting")
            cast = f"SELECT {_cast(text, column)}"
            self._takes[text, column.type] = not connection.pgconn.exec_(cast.encode()).error_message
            connection.execute("ROLLBACK TO casting; RELEASE casting")
        return self._takes[text, column.type]

    def confined(self, sql: str) -> Result:
        return self._run(sql, self._server.role)

    def unconfined(self, sql: str) -> Result:
        return self._run(sql, self._unconfined)

    def without_hidden_rows(self, sql: str) -> Result:
        """Run the query without row security, on tables that have only the role's rows."""
        return self._run(sql, self._unconfined, self._delete_hidden)

    def _run(self, sql: str, role: str, before: str = "") -> Result:
        """The extended protocol takes one statement only, so the text cannot end the transaction and go on."""
        connection = self._server.connection
        connection.execute(f"ROLLBACK TO filled; {before} SET LOCAL ROLE {role}; SET LOCAL transaction_read_only = on")
        result = connection.pgconn.exec_params(sql.encode(), None)
        if result.error_message:
            return Result(None, (result.error_field(ord("M")) or b"").decode("utf-8", "replace"))
        fields = range(result.nfields)
        return Result(Counter(tuple(result.get_value(row, field) for field in fields) for row in range(result.ntuples)))
