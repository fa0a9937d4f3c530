"""Regression files: a line of JSON for each case that a checker failed."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore import records
from sqlpolicy.explore.checkers.targets import question
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.world import DELETE, ON_COLUMNS, PUBLIC, SELECT, Column, Table

VERSION = 1
_VERDICTS = {"allow": True, "refuse": False}


def record(case: Case) -> dict[str, Any]:
    """`privileges` is there for a statement that needs more than SELECT."""
    found = {**question(case), "expected": "allow" if case.allowed else "refuse"}
    if case.writes or case.locks:
        held = {each: {t.label: t.holding(each) for t in case.world if t.holds(each)} for each in ON_COLUMNS[1:]}
        found["privileges"] = held | {DELETE: {each.label: [] for each in case.world if each.may_delete}}
    return found


def _tables(value: Any, name: str) -> dict[str, list[str]]:
    if not isinstance(value, dict) or not all(
        key and isinstance(own, list) and all(each and isinstance(each, str) for each in own)
        for key, own in value.items()
    ):
        raise ValueError(f"{name} must map each table to a list of columns")
    return value


def read(path: Path) -> list[tuple[str, dict[str, Any], Case, bool]]:
    """Each record with its place, its case and the right verdict."""
    found = []
    for place, fields in records.read(path):
        try:
            found.append((place, fields, *_case(fields)))
        except ValueError as error:
            raise SqlPolicyError(f"{place}: {error}") from None
    return found


def add(path: Path, examples: Iterable[dict[str, Any]]) -> None:
    """Those that the file has stay, and none comes twice."""
    kept = [each[1] for each in read(path)] if path.exists() else []
    own: dict[str, dict[str, Any]] = {}
    for each in (*kept, *({"version": VERSION, **example} for example in examples)):
        own.setdefault(str([each.get(key) for key in ("sql", "tables", "granted", "privileges")]), each)
    records.write(path, own.values())


def _case(fields: Mapping[str, Any]) -> tuple[Case, bool]:
    if fields.get("version") != VERSION:
        raise ValueError(f"a record must have version {VERSION}; one of a later version needs a later sqlpolicy")
    if not isinstance(fields.get("sql"), str) or fields.get("expected") not in tuple(_VERDICTS):
        raise ValueError("a record needs sql, and expected with allow or refuse")
    more = fields.get("privileges", {})
    held = {SELECT: _tables(fields.get("granted"), "granted")}
    held |= {key: _tables(own, key) for key, own in (more if isinstance(more, dict) else {"privileges": 0}).items()}
    world = []
    for label, names in _tables(fields.get("tables"), "tables").items():
        schema, _, name = label.partition(".") if "." in label else (PUBLIC, "", label)
        columns = tuple(
            Column(own, granted=frozenset(each for each in ON_COLUMNS if own in held.get(each, {}).get(label, ())))
            for own in names
        )
        world.append(Table(schema, name, columns, label in held.get(DELETE, ())))
    return Case(fields["sql"], tuple(world)), _VERDICTS[fields["expected"]]
