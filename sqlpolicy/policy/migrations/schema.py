"""Collects the entries of a policy's `schema` into everything that a replay needs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sqlpolicy.analysis.loader import Gap
from sqlpolicy.policy.migrations.scripts import Migration
from sqlpolicy.policy.migrations.tool import TableDefinition
from sqlpolicy.sql.tree import Name
from sqlpolicy.text import display_path

if TYPE_CHECKING:
    from sqlpolicy.policy.migrations.discovery import SchemaFiles
    from sqlpolicy.policy.migrations.source import Source


@dataclass
class SchemaScripts:
    """The migrations that build a schema, and where they come from."""

    migrations: list[Migration] = field(default_factory=list)
    files: dict[Path, Name] = field(default_factory=dict)
    """The files that were read, in order, each with its search path."""
    gaps: list[Gap] = field(default_factory=list)
    """The migrations that cannot be followed, and whose place in the order is not known."""
    history_tables: dict[TableDefinition, Name] = field(default_factory=dict)
    """The tools' own tables, each with the search path that its tool runs with."""

    def add(self, source: "Source", discovered: "SchemaFiles") -> None:
        """Append the migrations of a source, with the tools and programs that were discovered beside its files."""
        from sqlpolicy.policy.migrations import liquibase  # A policy from the cache has its scripts already.
        from sqlpolicy.policy.migrations.reading import SourceReader

        reader = SourceReader(source, dict(self.files))
        for migration in reader.migrations():
            self.migrations.append(migration._replace(failures_are_gaps=source.failures_are_gaps))
        for file in source.read_files:
            self.files.setdefault(file, source.search_path)
        tables = liquibase.history(source.dialect) if reader.uses_liquibase else []
        tables += [table for history in discovered.histories for table in history(source.dialect)]
        for program in discovered.programs:
            self.gaps.append(Gap(display_path(program), 1, 1, "this migration is a program, and is not followed"))
        for table in tables:
            self.history_tables.setdefault(table, source.search_path)
