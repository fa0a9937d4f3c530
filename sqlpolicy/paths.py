"""Paths as policies write them, and walking folders."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.text import display_path

SQL_SUFFIXES = (".sql", ".psql", ".pgsql")


def absolute(path: str | os.PathLike[str]) -> Path:
    """Without `..`, and with links left as they are, so that a file goes by the name that it was given."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def is_sql(name: str) -> bool:
    return name.lower().endswith(SQL_SUFFIXES)


def natural(path: Path) -> list[list[str | int]]:
    """A sort key that puts V2 before V10."""
    return [
        [int(run[:99]) if index % 2 else run.lower() for index, run in enumerate(re.split("([0-9]+)", part))]
        for part in path.parts
    ]


class Glob:
    """A file, a folder with all that is in it, or a pattern. `*` stays within a name, and `**` spans folders."""

    def __init__(self, folder: Path, text: str) -> None:
        parts = text.replace("\\", "/").split("/")
        literal = absolute(folder / "/".join(parts))
        fixed = next((index for index, part in enumerate(parts) if any(each in part for each in "*?[")), len(parts))
        if os.path.lexists(literal):
            fixed = len(parts)
        self.base = absolute(folder / "/".join(parts[:fixed]))
        """The part before the first wildcard."""
        self.pattern = [part for part in parts[fixed:] if part not in ("", ".")]

    def matches(self, path: Path) -> bool:
        base = self.base.parts
        if path.parts[: len(base)] != base:
            return False
        reached = self._past_stars({0})
        for name in path.parts[len(base) :]:
            if len(self.pattern) in reached:
                return True
            stayed = {index for index in reached if self.pattern[index] == "**"}
            moved = {index + 1 for index in reached if _fits(name, self.pattern[index])}
            reached = self._past_stars(stayed | moved)
        return len(self.pattern) in reached

    def _past_stars(self, reached: set[int]) -> set[int]:
        for index, part in enumerate(self.pattern):
            if part == "**" and index in reached:
                reached.add(index + 1)
        return reached


def _fits(name: str, pattern: str) -> bool:
    """The case of a file's extension does not matter."""
    stem, dot, suffix = name.rpartition(".")
    return fnmatchcase(name, pattern) or fnmatchcase(stem + dot + suffix.lower(), pattern)


def _is_special(entry: os.DirEntry[str]) -> bool:
    """Reading a pipe or a device might never end. A broken link is kept, to be reported."""
    return not (entry.is_file() or entry.is_dir()) and Path(entry).exists()


def walk(top: Path, enters: Callable[[Path], bool] = lambda folder: True) -> Iterator[Path]:
    """Every file below `top`. Links to folders are followed, but not round a loop."""
    pending: list[tuple[Path, frozenset[str]]] = [(top, frozenset())]
    while pending:
        folder, above = pending.pop()
        real = os.path.realpath(folder)
        if real in above:
            continue
        try:
            with os.scandir(folder) as listing:
                found = [(entry.name, entry.is_dir()) for entry in listing if not _is_special(entry)]
        except OSError as error:
            raise SqlPolicyError(f"{display_path(folder)}: cannot be read: {error.strerror}") from None
        for name, is_folder in found:
            if not is_folder:
                yield folder / name
            elif enters(folder / name):
                pending.append((folder / name, above | {real}))
