"""What one run of `lint` takes from the cache, and what it leaves there.

There are three entries, and each is used only if all that it depends on is unchanged:

- The loaded policies depend on the installation, the working folder, and all that was read or looked for to load them.
- The results depend on the policies, on the flags, and on all the other files that any check has read, such as
  included templates. Each file's result also depends on that file's content and roles.
- The results of programs depend on the same, and on every source file, because their SQL crosses from file to file.

When one of them is out of date, `steps` may still have parts of the work.
"""

import pickle
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from heapq import merge
from itertools import starmap
from operator import attrgetter
from pathlib import Path
from time import process_time
from typing import Any, TypeVar

from sqlpolicy import inputs
from sqlpolicy.catalog.objects import Object
from sqlpolicy.lint.cache import pickling
from sqlpolicy.lint.cache.base import PROGRAMS, Cache, Check
from sqlpolicy.lint.cache.installation import installation_digest
from sqlpolicy.lint.cache.steps import StoredSteps
from sqlpolicy.lint.cache.store import MAX_ENTRY_BYTES, Entry, Store, entry_key, open_store
from sqlpolicy.lint.extract.file_kinds import FileKind
from sqlpolicy.lint.garbage import without_garbage_collection
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import FileResult
from sqlpolicy.lint.selection import Job, RoleCheck

Value = TypeVar("Value")

_StoredFile = tuple[str, FileKind, tuple[RoleCheck, ...], bytes]
"""The digest of a file's content, its kind, its checks, and the pickled fields of its result."""
LEAST_LOADING_SECONDS = 0.1
"""Policies that load in less time are not stored, because storing them would cost more than it saves."""
_MAX_RESULT_BYTES = MAX_ENTRY_BYTES // 2
"""Once the files' results take this much memory, no more are kept."""
_result_fields = attrgetter(*(field.name for field in fields(FileResult)))


def open_cache(root: Path, policy_paths: Sequence[Path], flags: Hashable) -> Cache:
    """Return the cache of a project, or one that keeps nothing if the user's cache folder cannot be used."""
    with suppress(OSError):
        if store := open_store({root, Path.cwd()}):
            return RunCache(store, (installation_digest(), str(Path.cwd()), str(root), *map(str, policy_paths)), flags)
    return Cache()


class RunCache(Cache):
    """`project` must be called first, and `save` last."""

    def __init__(self, store: Store, project_name: Hashable, flags: Hashable) -> None:
        self.recording: inputs.Recording = inputs.Recording()
        self.steps: StoredSteps = StoredSteps(store, (project_name, "steps"))
        self._store = store
        self._project_name = project_name
        self._results_name = project_name, flags
        self._results_inputs = b""
        self._project_questions: frozenset[inputs.Question] = frozenset()
        self._files: dict[str, _StoredFile] = {}
        self._values: dict[Hashable, bytes] = {}
        self._size = 0
        self._has_changed = False
        self._programs_name: Hashable = None
        self._new_programs: bytes | None = None

    def project(self, root: Path, load: Callable[[], Project]) -> Project:
        other_inputs = ascii(self._project_name).encode()
        if stored := self._load(self._project_name, other_inputs):
            _, policies = stored
            project = Project(root, policies)
        else:
            started = process_time()
            project = load()
            if process_time() - started >= LEAST_LOADING_SECONDS:
                self._save_policies(project, other_inputs)
        self._project_questions = frozenset(self.recording.answers)
        self.steps.project_key = entry_key(other_inputs, self.recording.answers)
        self._results_inputs = entry_key(ascii(self._results_name).encode(), self.recording.answers)
        self._files, self._values = self._load(self._results_name, self._results_inputs) or ({}, {})
        self._size = sum(len(result) for _, _, _, result in self._files.values())
        return project

    @without_garbage_collection()
    def _save_policies(self, project: Project, other_inputs: bytes) -> None:
        # The objects go first, oldest first, so that pickle need not follow a long chain of views to its end.
        objects = [policy.checker.roles.catalog.all(Object) for policy in project.policies]
        # Someone may nest expressions more deeply than pickle can follow. The results can be kept all the same.
        with suppress(*pickling.ERRORS):
            self._save(self._project_name, other_inputs, pickling.dumps((objects, project.policies)), inputs.SHARED)

    def value(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        value: Value
        if key in self._values:
            value = pickle.loads(self._values[key])
        else:
            value = compute()
            with suppress(*pickling.ERRORS):
                self._values[key] = pickle.dumps(value)
                self._has_changed = True
        return value

    def file_results(self, jobs: Sequence[Job], check: Check) -> Iterator[FileResult]:
        if jobs and jobs[0].path is None:  # Standard input comes first, so the jobs are not sorted by name.
            return iter(check(jobs))
        unchanged = []
        changed = {}
        for job in jobs:
            if stored := self._stored_result(job):
                unchanged.append(stored)
            else:
                changed[job.name] = job
        known = starmap(FileResult, map(pickle.loads, unchanged))
        new = (self._keep(changed, result) for result in check(list(changed.values())))
        return merge(known, new, key=attrgetter("path"))

    def _stored_result(self, job: Job) -> bytes | None:
        stored = self._files.get(job.name)
        if not stored or job.is_pipe:
            return None
        source_digest, kind, role_checks, result = stored
        try:
            is_same = source_digest == inputs.digest(inputs.read_regular_file(job.name))
        except OSError:
            return None
        return result if is_same and kind is job.kind and role_checks == job.role_checks else None

    def _keep(self, jobs: dict[str, Job], result: FileResult) -> FileResult:
        """Store a copy of the result, because the run goes on to take the baseline's findings out of it."""
        if result.source_digest and self._size < _MAX_RESULT_BYTES:
            job = jobs[result.path]
            pickled = pickle.dumps(_result_fields(result))
            self._files[job.name] = result.source_digest, job.kind, job.role_checks, pickled
            self._size += len(pickled)
            self._has_changed = True
        return result

    def program_results(self, jobs: Sequence[Job], check: Check) -> list[FileResult]:
        if not jobs or any(job.is_pipe for job in jobs):
            return list(check(jobs))
        checks = [(job.name, job.role_checks) for job in jobs]
        self._programs_name = self._results_name, tuple(job.name for job in jobs)
        results: list[FileResult]
        stored_checks, results = self._load(self._programs_name, self._results_inputs) or (None, [])
        if stored_checks != checks:
            results = list(check(jobs))
            self._new_programs = pickle.dumps((checks, results))
        return results

    def save(self, all_jobs: Sequence[Job] | None) -> None:
        if self.recording.is_repeatable:
            self.steps.save()
        if all_jobs is not None:
            for name in self._files.keys() - {job.name for job in all_jobs}:
                del self._files[name]
                self._has_changed = True
        if self._has_changed:
            self._save(
                self._results_name, self._results_inputs, pickle.dumps((self._files, self._values)), inputs.SHARED
            )
        if self._new_programs:
            self._save(self._programs_name, self._results_inputs, self._new_programs, inputs.SHARED, PROGRAMS)

    def _load(self, name: Hashable, other_inputs: bytes) -> Any:
        """Return an entry's value, or None. What it depends on is recorded as if this run had computed it."""
        entry = self._store.load(name, other_inputs)
        if not entry:
            return None
        try:
            with without_garbage_collection():
                value = pickle.loads(entry.data)
        except Exception:  # An object's own code runs as it is rebuilt, and may raise anything.
            return None
        self.recording.update(entry.answers)
        return value

    def _save(self, name: Hashable, other_inputs: bytes, data: bytes, *scopes: str) -> None:
        """Store an entry that depends on the questions of these scopes. `other_inputs` covers the policies' own."""
        if not self.recording.is_repeatable:
            return
        answers = {}
        for question, answer in self.recording.answers.items():
            scope, _, _ = question
            if scope in scopes and question not in self._project_questions:
                answers[question] = answer
        self._store.save(name, other_inputs, Entry(data, answers))
