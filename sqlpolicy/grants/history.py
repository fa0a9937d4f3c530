"""Loads a project's policies as they are in a git commit, or tells that they would be the same as now.

Both start from the recording of what was asked of the file system to load the working tree's policies.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from sqlpolicy.errors import PolicyError, SqlPolicyError
from sqlpolicy.grants.commit import Commit, with_ancestors
from sqlpolicy.inputs import Recording, read_unrecorded, recorded
from sqlpolicy.paths import Glob
from sqlpolicy.policy import document, reader
from sqlpolicy.policy.dbt.layout import PROJECT_FILE
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.validation import as_list
from sqlpolicy.text import display_path, read_text

_PACKAGE_LISTS = ("packages.yml", "dependencies.yml")
_PACKAGE_LOCK = "package-lock.yml"
"""`dbt deps` writes this file, so a new one is no sign of other packages."""


class _Asked(NamedTuple):
    """The paths that a load has asked about within one folder, as names relative to it."""

    read: list[str]
    listed: list[str]
    looked_for: list[str]
    has_read_outside: bool

    @classmethod
    def within(cls, top: Path, recording: Recording) -> "_Asked":
        read: list[str] = []
        listed: list[str] = []
        looked_for: list[str] = []
        names_by_kind = {"content": read, "head": read, "entries": listed, "type": looked_for}
        has_read_outside = False
        for _, kind, text in recording.answers:
            path = Path(os.path.normpath(text))
            if not path.is_relative_to(top):
                has_read_outside |= names_by_kind.get(kind) is read
            elif kind in names_by_kind:
                names_by_kind[kind].append("/".join(path.relative_to(top).parts))
        return cls(read, listed, looked_for, has_read_outside)


def loads_the_same(commit: Commit, current: Recording) -> bool:
    """Whether the commit surely has what was loaded from the working tree. If in doubt, the answer is no."""
    asked = _Asked.within(commit.top, current)
    if not current.is_repeatable or asked.has_read_outside or _has_files_added_or_deleted(commit, asked):
        return False
    contents = zip(asked.read, commit.contents(asked.read), strict=True)
    return all(old == _content(commit.top / name) for name, old in contents)


def _has_files_added_or_deleted(commit: Commit, asked: _Asked) -> bool:
    """Whether a file has come or gone in a place where the load has looked."""
    # Git can be told to overlook a file, so those that the load could have found are examined too.
    findable = [entry for folder in asked.listed for entry in commit.folders.get(commit.without_links(folder), ())]
    findable += map(commit.without_links, asked.looked_for)
    suspects = commit.touched | (commit.files.keys() & findable)
    changed = [name for name in suspects if name not in commit.files or not _is_plain_file(commit.top / name)]
    changed += (name for name in commit.folders.keys() & findable if not (commit.top / name).is_dir())
    if not changed:
        return False
    names = [*asked.read, *asked.listed, *asked.looked_for]
    if any(commit.without_links(name) != name for name in names):  # The link may lead to any of the changes.
        return True
    affected = {ancestor for name in changed for ancestor in with_ancestors(name)}
    still_folders = {name for name in affected if name in commit.folders and (commit.top / name).is_dir()}
    return not (affected.isdisjoint(asked.listed) and (affected - still_folders).isdisjoint(names))


def policies_in(commit: Commit, folder: Path) -> list[Path]:
    """Return the YAML files that the commit has directly in a folder of the working tree."""
    paths = (commit.top / name for name in (*commit.files, *commit.links) if name.endswith((".yaml", ".yml")))
    return sorted(path for path in paths if path.parent == folder and not path.name.startswith(("._", ".#")))


class PartialCheckout:
    """A temporary folder with those files of a commit that its policies need. It has what links lead to, not links."""

    def __init__(self, commit: Commit, scratch: Path) -> None:
        self._commit = commit
        self._root = scratch / commit.top.name
        self._copied: set[str] = set()
        self._listed: set[str] = set()

    def policy(self, path: Path, current: Recording) -> PolicyFile | None:
        """Load the commit's version of a policy file of the working tree, or return None if it has none.

        Which files a policy needs is only known once it has loaded. So the checkout starts with those that the
        `current` version needed, and the policy is loaded again if it has asked for any other.
        """
        commit = self._commit
        if not path.is_relative_to(commit.top):
            return None
        name = path.relative_to(commit.top).as_posix()
        if name not in commit.files and name not in commit.links:
            return None
        self._copy_likely_files(name, _Asked.within(commit.top, current))
        while True:
            recording = Recording()
            try:
                with recorded(recording):
                    policy = reader.from_file(self._root / name)
            except (SqlPolicyError, ValueError) as error:
                if not self._complete(_Asked.within(self._root, recording), with_similar=True):
                    message = str(error).replace(f"{display_path(self._root)}/", "")
                    raise PolicyError(f"in {commit.ref}: {message}") from None
            else:
                if not self._complete(_Asked.within(self._root, recording), with_similar=True):
                    return policy

    def _copy_likely_files(self, policy_name: str, current: _Asked) -> None:
        top = self._commit.top
        self._copy([policy_name, *self._commit.touched])
        (self._root / ".git").mkdir(parents=True, exist_ok=True)  # No file is included from outside such a folder.
        for text in _schema_paths(self._root / policy_name):
            if (base := Glob((top / policy_name).parent, text).base).is_relative_to(top):
                self._copy(self._files_under("/".join(base.relative_to(top).parts)))
        self._complete(current)
        for name in _files_of_installed_packages(self._commit, current.read):
            if (content := _content(top / name)) is not None:
                self._write(name, content)

    def _complete(self, asked: _Asked, *, with_similar: bool = False) -> bool:
        """Add what the commit has of the paths that were asked about. Return whether the checkout lacked any.

        `with_similar` adds all the other files with the suffixes of the lacking ones, so that a chain of includes does
        not take a load for each.
        """
        commit = self._commit
        absent = [name for name in asked.looked_for if not (self._root / name).exists()]
        files = {name for name in (*asked.read, *absent) if commit.without_links(name) in commit.files} - self._copied
        if with_similar and (suffixes := {PurePosixPath(name).suffix for name in files} - {""}):
            files.update(name for name in commit.files if name.endswith(tuple(suffixes)))
        self._copy(files)
        folders = {name for name in (*asked.listed, *absent) if commit.without_links(name) in commit.folders}
        were_incomplete = [self._list(folder) for folder in sorted(folders - self._listed)]
        return bool(files) or any(were_incomplete)

    def _list(self, folder: str) -> bool:
        """Give a folder all its entries, and return whether it lacked any. A file stays empty until it is read."""
        commit = self._commit
        self._listed.add(folder)
        was_incomplete = not (self._root / folder).exists()
        (self._root / folder).mkdir(parents=True, exist_ok=True)
        loops = set(map(commit.without_links, with_ancestors(folder)))  # A link to one of these would never end.
        for entry in commit.folders[commit.without_links(folder)]:
            path = self._root / folder / posixpath.basename(entry)
            target = commit.without_links(entry)
            if path.exists() or target in loops:
                continue
            was_incomplete = True
            if target in commit.folders:
                path.mkdir()
            elif target in commit.files:
                path.touch()
        return was_incomplete

    def _files_under(self, base: str) -> list[str]:
        """Return the commit's files at or below `base`, which may be, or be reached through, a symbolic link."""
        target = self._commit.without_links(base)
        if target in self._commit.files:
            return [base]
        prefix = f"{target}/" if target else ""
        names = (*self._commit.files, *self._commit.links)
        return [posixpath.join(base, name.removeprefix(prefix)) for name in names if name.startswith(prefix)]

    def _copy(self, names: Iterable[str]) -> None:
        """Copy those of the names that are files of the commit."""
        new = sorted(set(names) - self._copied)
        self._copied.update(new)
        for name, content in zip(new, self._commit.contents(new), strict=True):
            if content is not None:
                self._write(name, content)

    def _write(self, name: str, content: bytes) -> None:
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        (self._root / name).write_bytes(content)


@contextmanager
def partial_checkout(commit: Commit) -> Iterator[PartialCheckout]:
    with TemporaryDirectory(prefix="sqlpolicy-") as scratch:
        yield PartialCheckout(commit, Path(scratch))


def _files_of_installed_packages(commit: Commit, read: list[str]) -> list[str]:
    """Return the working tree's files that stand in for the commit's dbt packages, which git seldom has.

    They do so only if the commit asks for the same packages. Otherwise a new package would seem to have been there.
    """
    ignored = [name for name in read if commit.without_links(name) not in commit.files and name not in commit.touched]
    packages = {posixpath.dirname(name) for name in ignored if posixpath.basename(name) == PROJECT_FILE}
    changed_folders = set(commit.touched & commit.folders.keys())  # These are submodules.
    for name in commit.touched:
        folder, file_name = posixpath.split(name)
        if file_name in _PACKAGE_LISTS or (file_name == _PACKAGE_LOCK and name in commit.files):
            changed_folders.add(folder)
    unchanged = {package for package in packages if changed_folders.isdisjoint(with_ancestors(package))}
    return [name for name in ignored if not unchanged.isdisjoint(with_ancestors(name))]


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _content(path: Path) -> bytes | None:
    try:
        return read_unrecorded(path)
    except OSError:
        return None


def _schema_paths(policy: Path) -> list[str]:
    """Return the paths under a policy's `schema`. A fault in the policy is left for its reader to report."""
    with suppress(SqlPolicyError, AttributeError, KeyError, TypeError):
        root: Any = document.read(read_text(policy), "")
        return [str(entry if isinstance(entry, str) else entry["path"]) for entry in as_list(root.get("schema"))]
    return []
