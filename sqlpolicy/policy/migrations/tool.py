"""What has to be known about a migration tool: how to recognise its files, their order, and its history tables."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sqlpolicy import inputs
from sqlpolicy.records import FrozenRecord
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.text import read_text

_MOST_SAMPLED_FILES = 5


@dataclass
class Folder:
    """A folder of migrations. A file such as `2024_users/up.sql` belongs to the folder above its own."""

    path: Path
    files: list[Path]
    """The SQL files in natural order, without those that undo a migration."""

    @cached_property
    def _sample(self) -> str:
        sql_files = [file for file in self.files if file.suffix != ".go"]  # goose runs these too, and marks only SQL.
        return "\n".join(read_text(file).lower() for file in sql_files[:_MOST_SAMPLED_FILES])

    def mentions(self, marker: str) -> bool:
        """Whether one of the first files has this lower-case text."""
        return marker in self._sample

    def has_file(self, name: str) -> bool:
        return inputs.is_file(self.path / name)


class TableDefinition(NamedTuple):
    """A history table. Names are spelled as in SQL."""

    name: str
    columns: str
    """The columns with their types in PostgreSQL, as in `version bigint, dirty boolean`."""


History = Callable[[Dialect], Sequence[TableDefinition]]
"""Returns the tables that a tool creates for itself in a dialect."""
Order = Callable[[Folder], list[Path]]
"""Returns the files that a tool runs on an empty database, in its order."""


def in_natural_order(folder: Folder) -> list[Path]:
    return folder.files


def in_text_order(folder: Folder) -> list[Path]:
    """Sort by name, character by character, so that `20240305120000_a.sql` comes before `20240306_b.sql`."""
    return sorted(folder.files, key=lambda file: file.parts)


def only_named(pattern: str, order: Order = in_natural_order) -> Order:
    """Return an order that leaves out the files whose names do not start with the pattern, such as `seed.sql`.

    If no name fits, the tool cannot be what runs the folder, so all files are kept.
    """

    def named_files(folder: Folder) -> list[Path]:
        files = order(folder)
        return [file for file in files if re.match(pattern, file.name)] or files

    return named_files


class Tool(FrozenRecord, frozen=True):
    """A migration tool."""

    recognises: Callable[[Folder], bool]
    history: History
    order: Order = in_natural_order
    reads_subfolders: bool = True
