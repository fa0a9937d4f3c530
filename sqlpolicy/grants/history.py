"""A project's policies as a git ref has them. The working tree and the index are left alone."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlpolicy.errors import PolicyError, SqlPolicyError
from sqlpolicy.paths import Glob
from sqlpolicy.policy import document, reader
from sqlpolicy.policy.reader import PolicyFile
from sqlpolicy.policy.validation import listed
from sqlpolicy.text import display_path, read_text


def _git(folder: Path, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environment = {key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_INDEX_FILE")}
    try:
        command = ["git", "-c", "core.fsmonitor=", *arguments]
        return subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True)
    except FileNotFoundError:
        raise SqlPolicyError("comparing with a ref needs git") from None


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(each) for each in output.split(b"\0") if each]


class Revision:
    def __init__(self, folder: Path, ref: str, scratch: Path) -> None:
        up = _git(folder, "rev-parse", "--show-cdup")
        found = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if up.returncode or found.returncode:
            cause = (
                "this is no git repository" if up.returncode else "git has no such commit; in a shallow clone, fetch it"
            )
            raise SqlPolicyError(f"{ref} is not a file, and {cause}")
        self.ref, self.commit = ref, found.stdout.decode().strip()
        self.top = Path(os.path.normpath(folder / up.stdout.decode().strip()))
        self.copy = scratch / self.top.name
        listing = _names(_git(self.top, "ls-tree", "-rz", self.commit).stdout)
        self.modes = {Path(name): head[:6] for head, _, name in (each.partition("\t") for each in listing)}

    def touched(self) -> set[Path]:
        """The files that differ from it, or are new."""
        changed = _git(self.top, "diff", "--no-ext-diff", "--no-renames", "--name-only", "-z", self.commit, "--").stdout
        return {
            self.top / name for name in _names(changed + _git(self.top, "ls-files", "-oz", "--exclude-standard").stdout)
        }

    def policies_in(self, folder: Path) -> list[Path]:
        return [
            self.top / each
            for each in self.modes
            if self.top / each.parent == folder and each.suffix in (".yaml", ".yml")
        ]

    def policy(self, path: Path) -> PolicyFile | None:
        """None if it has no such file."""
        if not path.is_relative_to(self.top) or (own := path.relative_to(self.top)) not in self.modes:
            return None
        self._extract([own])
        try:
            for text in _schema_paths(self.copy / own):
                base = Glob(path.parent, text).base
                self._extract_tree(
                    (base.parent if base.name in ("sqitch.plan", "deploy") else base).relative_to(self.top)
                )
            return reader.from_file(self.copy / own)
        except (PolicyError, ValueError) as error:
            message = str(error).replace(f"{display_path(self.copy)}/", "")
            raise PolicyError(f"in {self.ref}: {message}") from None

    def _extract_tree(self, base: Path) -> None:
        """A link among the files is written as the file that it leads to. One on the way to them is followed."""
        for step in (base, *base.parents):
            if self.modes.get(step) == "120000":
                link = os.fsdecode(_git(self.top, "cat-file", "blob", f"{self.commit}:{step.as_posix()}").stdout)
                real = Path(os.path.normpath(step.parent / link / base.relative_to(step)))
                self._extract([base / each.relative_to(real) for each in self.modes if each.is_relative_to(real)])
                return
        self._extract([each for each in self.modes if each.is_relative_to(base)])

    def _extract(self, paths: list[Path]) -> None:
        paths = [each for each in paths if ".." not in each.parts and "\n" not in str(each)]
        asked = b"".join(os.fsencode(f"{self.commit}:{each.as_posix()}\n") for each in paths)
        output, at = _git(self.top, "cat-file", "--batch", "--follow-symlinks", given=asked).stdout, 0
        for path in paths:
            end = output.index(b"\n", at)
            head = output[at:end].split()
            size = int(head[-1]) + 1 if head[-1].isdigit() else 0
            if head[1:2] == [b"blob"]:
                (self.copy / path).parent.mkdir(parents=True, exist_ok=True)
                (self.copy / path).write_bytes(output[end + 1 : end + size])
            at = end + 1 + size


def _schema_paths(policy: Path) -> list[str]:
    """A fault in the policy is left for its reader to report."""
    with suppress(SqlPolicyError, AttributeError, KeyError, TypeError):
        root: Any = document.read(read_text(policy), "")
        return [str(each if isinstance(each, str) else each["path"]) for each in listed(root.get("schema"))]
    return []


@contextmanager
def revision(folder: Path, ref: str) -> Iterator[Revision]:
    with TemporaryDirectory(prefix="sqlpolicy-") as scratch:
        yield Revision(folder, ref, Path(scratch))
