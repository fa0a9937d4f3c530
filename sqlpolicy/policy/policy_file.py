"""A policy file that has been read. Code that only uses one need not import the means to read it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sqlpolicy.records import Record

if TYPE_CHECKING:
    from sqlpolicy.analysis.loader import AccountStatement, Gap
    from sqlpolicy.catalog.catalog import Catalog
    from sqlpolicy.catalog.changes import ChangeLog, Origin
    from sqlpolicy.policy.checker import Checker
    from sqlpolicy.policy.dbt.models import Models
    from sqlpolicy.policy.document import YamlMapping
    from sqlpolicy.policy.file_roles import FileRoles
    from sqlpolicy.policy.options import Options
    from sqlpolicy.policy.replay import Build
    from sqlpolicy.sql.tree import Name


class PolicyFile(Record):
    """All that a policy file says, with the schema that it points at."""

    path: Path
    checker: Checker
    file_roles: FileRoles
    gaps: list[Gap]
    options: Options
    empty: Catalog
    """The catalog that its `files` were run on."""
    files: dict[Path, Name]
    """The schema's files in order, each with the search path that it ran with."""
    document: YamlMapping
    """The validated YAML, whose values know their lines."""
    build: Build
    """The means to replay the schema again, as `export` does to learn its grants."""
    changes: ChangeLog
    """Which statements of the schema files changed each object."""
    account_statements: Sequence[AccountStatement]
    unread_grants: Sequence[Origin]
    skipped_access: Sequence[tuple[Origin, str]]
    """These three are the loader's."""
    dbt_models: Sequence[Models] = ()
    """The models of each dbt project that belongs to the policy. Their relations are in the catalog."""
