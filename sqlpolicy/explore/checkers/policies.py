"""Builds a policy from a schema and roles that are given as values."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlpolicy.explore.plain_tables import ROLE
from sqlpolicy.policy import reader
from sqlpolicy.policy.policy import Policy
from sqlpolicy.policy.policy_file import PolicyFile


def _text(dialect: str, roles: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    document = {"version": 1, "dialect": dialect, "schema": "schema.sql", "roles": roles, **settings}
    return json.dumps(document, ensure_ascii=False)


@contextmanager
def _written(schema: str, text: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "schema.sql").write_text(schema, encoding="utf-8")
        Path(folder, "sqlpolicy.yaml").write_text(text, encoding="utf-8")
        yield Path(folder, "sqlpolicy.yaml")


def build_policy(dialect: str, schema: str, roles: Mapping[str, Any], **settings: Any) -> Policy:
    """Write the schema and a policy file to a temporary folder, and return the loaded policy."""
    with _written(schema, _text(dialect, roles, settings)) as path:
        return Policy.load(path)


@lru_cache(maxsize=16)
def _replayed(schema: str, text: str) -> PolicyFile:
    with _written(schema, text) as path:
        return reader.from_file(path)


def policy_with_grants(dialect: str, schema: str, grants: Mapping[str, Any], **settings: Any) -> Policy:
    """Return a policy with one role. A schema is replayed only once, for however many sets of grants."""
    roles = {ROLE: {"grants": grants}}
    without_grants = _replayed(schema, _text(dialect, {ROLE: {"grants": {}}}, settings))
    edited = reader.with_edited_roles(without_grants, _text(dialect, roles, settings))
    return Policy(edited.checker) if edited else build_policy(dialect, schema, roles, **settings)
