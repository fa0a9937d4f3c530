"""Reads and writes regression files, which have a line of JSON for each case that a checker failed."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore import records
from sqlpolicy.explore.options import OTHER_DIALECTS
from sqlpolicy.explore.plain_tables import DELETE, ON_COLUMNS, PUBLIC, SELECT, Column, Table
from sqlpolicy.explore.rewrites.base import Case

VERSION = 1
_VERDICTS = {"allow": True, "refuse": False}


def question(case: Case) -> dict[str, Any]:
    """Return the request that a target gets. A table of which nothing may be read is missing from `granted`."""
    return {
        "sql": case.sql,
        "tables": {table.label: table.names for table in case.tables},
        "granted": {table.label: table.granted_columns(SELECT) for table in case.tables if table.has_privilege(SELECT)},
    }


def record(case: Case) -> dict[str, Any]:
    """Return a case as a record. It has `privileges` only for a statement that needs more than SELECT."""
    fields = {**question(case), "expected": "allow" if case.allowed else "refuse"}
    if case.writes or case.locks:
        privileges = {
            privilege: {
                table.label: table.granted_columns(privilege) for table in case.tables if table.has_privilege(privilege)
            }
            for privilege in ("INSERT", "UPDATE")
        }
        privileges[DELETE] = {table.label: [] for table in case.tables if table.may_delete}
        fields["privileges"] = privileges
    return fields


def _columns_by_table(value: Any, name: str) -> dict[str, list[str]]:
    if not isinstance(value, dict) or not all(
        table and isinstance(columns, list) and all(column and isinstance(column, str) for column in columns)
        for table, columns in value.items()
    ):
        raise ValueError(f"{name} must map each table to a list of columns")
    return value


def read(path: Path) -> list[tuple[str, dict[str, Any], Case, bool]]:
    """Return the place, the fields, the case and the right verdict of each record."""
    cases = []
    for place, fields in records.read(path):
        try:
            cases.append((place, fields, *_case(fields)))
        except ValueError as error:
            raise SqlPolicyError(f"{place}: {error}") from None
    return cases


def add(path: Path, examples: Iterable[dict[str, Any]]) -> None:
    """Add to the file the examples whose cases it does not hold yet."""
    stored = [fields for _, fields, _, _ in read(path)] if path.exists() else []
    added = [{"version": VERSION, **example} for example in examples]
    by_case: dict[str, dict[str, Any]] = {}
    for fields in (*stored, *added):
        key = [fields.get(name) for name in ("sql", "tables", "granted", "privileges", "dialect")]
        by_case.setdefault(str(key), fields)
    records.write(path, by_case.values())


def _case(fields: Mapping[str, Any]) -> tuple[Case, bool]:
    """Return a record's case and its right verdict. Raise ValueError if the record is malformed."""
    if fields.get("version") != VERSION:
        raise ValueError(f"a record must have version {VERSION}; one of a later version needs a later sqlpolicy")
    if not isinstance(fields.get("sql"), str) or fields.get("expected") not in tuple(_VERDICTS):
        raise ValueError("a record needs sql, and expected with allow or refuse")
    if fields.get("dialect", "postgres") not in ("postgres", *OTHER_DIALECTS):
        raise ValueError(f"dialect must be postgres, {', '.join(OTHER_DIALECTS)}, or be left out")
    privileges = fields.get("privileges", {})
    granted = {SELECT: _columns_by_table(fields.get("granted"), "granted")}
    if not isinstance(privileges, dict):
        raise ValueError("privileges must map each table to a list of columns")
    for privilege, columns_by_table in privileges.items():
        granted[privilege] = _columns_by_table(columns_by_table, privilege)
    tables = []
    for label, names in _columns_by_table(fields.get("tables"), "tables").items():
        schema, _, name = label.partition(".") if "." in label else (PUBLIC, "", label)
        columns = tuple(
            Column(
                column,
                granted=frozenset(
                    privilege for privilege in ON_COLUMNS if column in granted.get(privilege, {}).get(label, ())
                ),
            )
            for column in names
        )
        tables.append(Table(schema, name, columns, label in granted.get(DELETE, ())))
    return Case(fields["sql"], tuple(tables)), _VERDICTS[fields["expected"]]
