"""What a walk passes over: what git ignores, and what other tools have put there."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from sqlpolicy.paths import walk

_FOREIGN = frozenset((".git", "node_modules", "site-packages", "__pycache__"))

Rules = tuple[tuple[int, Any], ...]
"""The .gitignore files that apply in a folder, innermost first. Each comes with the depth of its own folder."""


class Walker:
    def __init__(self) -> None:
        self._rules = cache(self._read)
        self._passed_over = False

    def _read(self, folder: Path) -> Rules:
        is_top = folder.parent == folder or (folder / ".git").exists()
        outer = () if is_top else self._rules(folder.parent)
        if _ignores(outer, folder, "/"):  # it is walked only where it was asked for by name
            outer = ()
        try:
            lines = (folder / ".gitignore").read_text(encoding="utf-8-sig", errors="replace").splitlines()
        except OSError:
            return outer
        from pathspec import GitIgnoreSpec

        def is_valid(line: str) -> bool:
            with suppress(ValueError):
                return GitIgnoreSpec.from_lines([line]) is not None
            return False

        try:
            spec = GitIgnoreSpec.from_lines(lines)
        except ValueError:  # git passes over a bad pattern
            spec = GitIgnoreSpec.from_lines(filter(is_valid, lines))
        return ((len(folder.parts), spec), *outer)

    def files(self, top: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
        self._passed_over = False
        yield from (path for path in walk(top, self._enters) if wanted(path) and self._keeps(path))
        if self._passed_over:
            tracked = (path for path in _tracked_although_ignored(top) if wanted(path) and path.is_file())
            yield from (path for path in tracked if _FOREIGN.isdisjoint(path.relative_to(top).parts))

    def _keeps(self, path: Path, ending: str = "") -> bool:
        ignored = _ignores(self._rules(path.parent), path, ending)
        self._passed_over |= ignored
        return not ignored

    def _enters(self, folder: Path) -> bool:
        if folder.name in _FOREIGN or (folder / "pyvenv.cfg").exists():
            return False
        return self._keeps(folder, "/")


def _tracked_although_ignored(top: Path) -> list[Path]:
    """Git ignores no file that it tracks."""
    if not any((folder / ".git").exists() for folder in (top, *top.parents)):
        return []
    from subprocess import DEVNULL, run

    # A hook is given these as paths from the repository's root, which `top` may not be.
    environment = {key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_INDEX_FILE")}
    command = ["git", "-c", "core.fsmonitor=", "ls-files", "-zci", "--exclude-per-directory=.gitignore"]
    try:
        listed = run(command, cwd=top, env=environment, stdin=DEVNULL, capture_output=True).stdout
    except OSError:
        return []
    return [top / os.fsdecode(name) for name in listed.split(b"\0") if name]


def _ignores(rules: Rules, path: Path, ending: str = "") -> bool:
    for depth, spec in rules:
        verdict: bool | None = spec.check_file("/".join(path.parts[depth:]) + ending).include
        if verdict is not None:
            return verdict
    return False
