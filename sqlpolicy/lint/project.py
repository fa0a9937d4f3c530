"""Finds the policies that apply in a folder."""

from pathlib import Path

from msgspec import field

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.lint.garbage import without_garbage_collection
from sqlpolicy.paths import absolute, is_litter
from sqlpolicy.policy.dbt.layout import Layouts
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.records import Record

_SUFFIXES = (".yaml", ".yml")


class Project(Record):
    """The policies of a run, the folder that they were found in, and the dbt projects met so far."""

    root: Path
    policies: list[PolicyFile]
    layouts: Layouts = field(default_factory=Layouts)


@without_garbage_collection()
def load_project(root: Path, paths: list[Path]) -> Project:
    from sqlpolicy.policy import reader  # A run whose policies are in the cache does not need it.

    return Project(root, [reader.from_file(path) for path in paths])


def find_project(chosen: str | None) -> Project:
    """Load the policy file `chosen`, or else the nearest sqlpolicy.yaml, or else the nearest policies/*.yaml."""
    return load_project(*find_policies(chosen))


def find_policies(chosen: str | None) -> tuple[Path, list[Path]]:
    """Return the folder and the policy files that `find_project` loads."""
    if chosen is not None:
        path = absolute(chosen)
        return path.parent, [path]
    if not (found := default_policies(Path.cwd())):
        raise SqlPolicyError("no sqlpolicy.yaml or policies/*.yaml in this folder or above it; name one with --policy")
    return found


def default_policy_paths() -> list[Path]:
    """Return the policy files that apply when none is named. There are none if that is ambiguous."""
    try:
        found = default_policies(Path.cwd())
    except SqlPolicyError:
        return []
    return found[1] if found else []


def default_policies(start: Path) -> tuple[Path, list[Path]] | None:
    """Return the project's folder and the policy files that apply in the folder `start`, without loading them."""
    folders = [start, *start.parents]
    for find in (_sqlpolicy_yaml, _policies_folder):
        for folder in folders:
            if paths := find(folder):
                return folder, paths
    return None


def _sqlpolicy_yaml(folder: Path) -> list[Path]:
    paths = [path for suffix in _SUFFIXES if (path := folder / f"sqlpolicy{suffix}").is_file()]
    if len(paths) > 1:
        raise SqlPolicyError(f"{folder} has both sqlpolicy.yaml and sqlpolicy.yml; remove one")
    return paths


def _policies_folder(folder: Path) -> list[Path]:
    paths = (path for suffix in _SUFFIXES for path in (folder / "policies").glob(f"*{suffix}"))
    return sorted(path for path in paths if not is_litter(path))
