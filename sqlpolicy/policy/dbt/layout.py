"""Finds the files and packages of a dbt project. It needs no Jinja, so a run without templates does not load that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpolicy import inputs
from sqlpolicy.errors import UnreadableError
from sqlpolicy.paths import absolute, walk
from sqlpolicy.policy.dbt.yaml_values import as_list, as_mapping, mappings_in
from sqlpolicy.text import display_path, read_text

if TYPE_CHECKING:
    from sqlpolicy.policy.dbt.contents import ProjectContents

PROJECT_FILE = "dbt_project.yml"
_PACKAGE_FILES = ("packages.yml", "dependencies.yml")
_DEFAULT_FOLDERS = {
    "model": "models",
    "seed": "seeds",
    "snapshot": "snapshots",
    "test": "tests",
    "analysis": "analyses",
    "macro": "macros",
}
_OLDER_KEYS = {"model-paths": "source-paths", "seed-paths": "data-paths"}


class Layout:
    """One dbt project or package. `settings` is the content of its dbt_project.yml."""

    def __init__(self, root: Path, settings: dict[Any, Any]) -> None:
        self.root = root
        self.settings = settings
        self.name = str(settings.get("name", root.name))

    def _paths(self, key: str, default: str) -> list[Path]:
        value = self.settings.get(key) or self.settings.get(_OLDER_KEYS.get(key)) or default
        return [absolute(self.root / str(folder)) for folder in as_list(value)]

    @cached_property
    def folders(self) -> dict[str, list[Path]]:
        """The folders of each kind of file. `built` lists dbt's output first, and its installed packages last."""
        folders = {kind: self._paths(f"{kind}-paths", default) for kind, default in _DEFAULT_FOLDERS.items()}
        folders["macro"] += [folder / "generic" for folder in folders["test"]]
        folders["built"] = self._paths("target-path", "target") + self._paths("packages-install-path", "dbt_packages")
        return folders

    def kind_of(self, path: Path) -> str | None:
        """Return the key in `folders` of the innermost folder that holds a file, or None if none holds it."""
        parts = path.parts
        return next((kind for folder, kind in self._innermost_first if parts[: len(folder)] == folder), None)

    @cached_property
    def _innermost_first(self) -> list[tuple[tuple[str, ...], str]]:
        folders = ((folder.parts, kind) for kind, paths in self.folders.items() for folder in paths)
        return sorted(folders, key=lambda entry: (len(entry[0]), entry[1]), reverse=True)

    def files(self, kind: str, *suffixes: str) -> Iterator[Path]:
        """Yield the files of a kind that dbt reads, which leaves out those that .dbtignore matches."""
        for folder in filter(inputs.is_dir, self.folders[kind]):
            paths = (path for path in walk(folder) if path.suffix.lower() in suffixes)
            yield from sorted(path for path in paths if not self._is_ignored(path))

    @cached_property
    def _is_ignored(self) -> Callable[[Path], bool]:
        file = self.root / ".dbtignore"
        if not inputs.is_file(file):
            return lambda path: False
        from pathspec import GitIgnoreSpec

        try:
            spec = GitIgnoreSpec.from_lines(read_text(file).splitlines())
        except ValueError:
            raise UnreadableError(display_path(file), 0, "has a pattern that is not valid") from None
        return lambda path: path.is_relative_to(self.root) and spec.match_file(path.relative_to(self.root))

    @cached_property
    def contents(self) -> ProjectContents:
        from sqlpolicy.policy.dbt.contents import ProjectContents

        return ProjectContents(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"root": self.root, "settings": self.settings, "name": self.name}

    @cached_property
    def packages(self) -> dict[str, Layout]:
        """The packages that `dbt deps` has installed or that lie in a local folder, and last the project, by name."""
        installed = self.folders["built"][-1]
        names = [name for name, _ in inputs.list_folder(installed)] if inputs.is_dir(installed) else []
        folders = [*self._local_packages(), *(installed / name for name in names)]
        found = [_read_project(folder) for folder in folders if inputs.is_file(folder / PROJECT_FILE)]
        return {package.name: package for package in found if package.name != self.name} | {self.name: self}

    def _local_packages(self) -> Iterator[Path]:
        for file in filter(inputs.is_file, (self.root / name for name in _PACKAGE_FILES)):
            for package in mappings_in(_read_yaml(file).get("packages")):
                if isinstance(package.get("local"), str):
                    yield absolute(self.root / package["local"])


def _read_yaml(path: Path) -> dict[Any, Any]:
    from sqlpolicy.policy.dbt.yaml_files import read_yaml  # A cached run without dbt does not import PyYAML.

    return read_yaml(path)


def _read_project(folder: Path) -> Layout:
    """Settings such as hooks stand under the project's name, so without one they would be lost in silence."""
    settings = _read_yaml(folder / PROJECT_FILE)
    scopes = (scope for key in ("models", "seeds", "snapshots") for scope in as_mapping(settings.get(key)).items())
    has_scopes = any(isinstance(value, dict) and not str(key).startswith("+") for key, value in scopes)
    if has_scopes and not settings.get("name"):
        raise UnreadableError(display_path(folder / PROJECT_FILE), 0, "has no `name`, which dbt requires")
    return Layout(folder, settings)


class Layouts:
    """Finds the dbt project that a folder lies in, and caches the answer."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, Layout | None] = {}

    def containing(self, folder: Path) -> Layout | None:
        if folder not in self._by_folder:
            if inputs.is_file(folder / PROJECT_FILE):
                self._by_folder[folder] = _read_project(folder)
            else:
                self._by_folder[folder] = self.containing(folder.parent) if folder.parent != folder else None
        return self._by_folder[folder]

    def is_built(self, path: Path) -> bool:
        """Whether dbt has built or installed a file. An installed package is a project inside a project."""
        layout = self.containing(path.parent)
        outer = self.containing(layout.root.parent) if layout else None
        return any(project and project.kind_of(path) == "built" for project in (layout, outer))
