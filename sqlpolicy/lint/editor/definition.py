"""Finds the statement that created a table, a column or a function, or the line of the policy that declares it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sqlpolicy.catalog.changes import Origin
from sqlpolicy.catalog.objects import Column, Relation
from sqlpolicy.lint.editor.references import Reference
from sqlpolicy.lint.editor.snapshot import Snapshot
from sqlpolicy.lint.editor.texts import Span, Text
from sqlpolicy.paths import absolute, is_sql
from sqlpolicy.policy.document import YamlMapping, YamlString
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.positions import Place
from sqlpolicy.sql import outline
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.outline import Kind

_QUOTES = "\"`[]'"
_BEFORE_A_NEW_COLUMN = ("(", ",", "add", "column", "exists", "as")


class Definition(NamedTuple):
    path: Path
    text: Text
    span: Span


def definition_of(snapshot: Snapshot, reference: Reference) -> Definition | None:
    """None for what the server or the hosting platform provides, and for what the checked script itself creates."""
    policy = snapshot.policy_of(reference.callers[0])
    if not policy:
        return None
    target, column = reference.target, reference.column
    if (
        isinstance(target, Relation)
        and target.place
        and snapshot.loaded.is_in_a_dbt_project(absolute(target.place.path))
    ):
        is_in_a_migration = policy.changes.creation(target) and not target.is_model
        if not is_in_a_migration:
            return _in_dbt_file(snapshot, target.place, column)
    versions = [*policy.changes.earlier_versions(target), target]
    origin, name = policy.changes.creation(target), versions[0].name
    if column and isinstance(target, Relation):
        number = column.number
        origin = policy.changes.since(target, lambda version: number in version.by_number)
        tables = (version for version in versions if isinstance(version, Relation))
        name = next(table.by_number[number].name for table in tables if number in table.by_number)
    if origin and origin.path:
        return _in_schema_file(snapshot, policy.empty.dialect, origin, name, is_column=column is not None)
    return _in_policy(snapshot, policy, reference)


def _in_schema_file(snapshot: Snapshot, dialect: Dialect, origin: Origin, name: str, *, is_column: bool) -> Definition:
    """Point at the name in the statement, or else at its start. `name` is the one before any renaming."""
    statement = next(outline.statements(dialect, origin.lines.data[origin.start : origin.end]), [])
    tokens = [token for token in statement if token.kind is not Kind.COMMENT]
    named = [index for index, token in enumerate(tokens) if token.text.strip(_QUOTES) == name.lower()]
    defining = [index for index in named if is_column and tokens[index - 1].text in _BEFORE_A_NEW_COLUMN]
    token = tokens[(defining or named or [0])[0]]
    line, column = origin.lines.position(origin.start + token.start)
    return _placed(snapshot, origin.path, line + origin.first_line - 1, column, token.end - token.start)


def _in_dbt_file(snapshot: Snapshot, place: Place, column: Column | None) -> Definition:
    """Point at a model or a source. A model's last mention of a column is taken for it, as its last SELECT has that."""
    start = _placed(snapshot, place.path, place.line, place.column, 0)
    if not column:
        return start
    word = re.compile(rb"(?i)(?<!\w)" + re.escape(column.name.encode()) + rb"(?!\w)")
    mentions = [Span(*mention.span()) for mention in word.finditer(start.text.data, start.span.start)]
    return start._replace(span=mentions[-1 if is_sql(start.path.name) else 0]) if mentions else start


def _in_policy(snapshot: Snapshot, policy: PolicyFile, reference: Reference) -> Definition | None:
    section = policy.document.get("tables" if isinstance(reference.target, Relation) else "functions") or ()
    catalog = reference.callers[0].catalog
    spelled = catalog.spell(reference.target)
    key = _find(section, spelled, qualified=True) or _find(section, reference.target.name)
    if key and reference.column and isinstance(section, YamlMapping):
        key = _find(section[key] or (), reference.column.name) or key
    return _placed(snapshot, key.place.path, key.place.line, key.place.column, len(key.encode())) if key else None


def _find(keys: Iterable[YamlString], name: str, *, qualified: bool = False) -> YamlString | None:
    """The key that is the name, or, unless the name is `qualified`, whose last part is."""
    for key in keys:
        written = key if qualified else key.rpartition(".")[2]
        if written.strip(_QUOTES).lower() == name.strip(_QUOTES).lower():
            return key
    return None


def _placed(snapshot: Snapshot, name: str, line: int, column: int, length: int) -> Definition:
    path = absolute(name)
    text = snapshot.text(path)
    start = text.offset_of_column(line, column)
    return Definition(path, text, Span(start, min(start + length, text.line_around(start).end)))
