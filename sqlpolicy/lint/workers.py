"""Checks the jobs in order. A short run stays in this process, and a long one spreads over the cores."""

import gc
import os
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from sqlpolicy import inputs
from sqlpolicy.errors import UnreadableError
from sqlpolicy.lint import logs
from sqlpolicy.lint.checking import Linter
from sqlpolicy.lint.logs import Chunk
from sqlpolicy.lint.processes import CacheUpdate, depend_on_parent, start_method
from sqlpolicy.lint.project import Project, load_project
from sqlpolicy.lint.results import FileResult
from sqlpolicy.lint.selection import Job
from sqlpolicy.text import decode

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

SERIAL_SECONDS = 0.3
"""Worker processes are started only once the run has taken this long."""
_FILES_PER_BATCH = 32
_MOST_FILES_PER_BATCH = 256
_FEWEST_LARGE_BATCHES = 64

Batch = list[Job | Chunk]
"""What a worker gets at one time: several files, or one chunk of a log."""
_Delivery = tuple[list[FileResult], CacheUpdate]
_linter: Linter
"""The linter of a worker process."""
_unsent = inputs.Recording()
"""What a worker process has asked the file system since it last delivered results."""


def usable_cores() -> int:
    """Return the number of cores that this process may use, up to 16."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 16)


def results(project: Project, jobs: Sequence[Job], processes: int) -> Iterator[tuple[Batch, list[FileResult]]]:
    """Yield each batch with its results, in the order of the jobs. `run.check_jobs` also takes programs."""
    linter = Linter(project)
    batches = _batches(jobs)
    started = monotonic()
    for number, batch in enumerate(batches):
        if number and processes > 1 and monotonic() - started >= SERIAL_SECONDS:
            if pool := _start_pool(project, processes):
                yield from _check_in_parallel(pool, chain([batch], batches), processes)
                return
            processes = 1
        yield batch, _check_batch(linter, batch)


def _batches(jobs: Sequence[Job]) -> Iterator[Batch]:
    """A long run gets larger batches, because handing one to a worker costs as much as checking several files."""
    size = min(max(len(jobs) // _FEWEST_LARGE_BATCHES, _FILES_PER_BATCH), _MOST_FILES_PER_BATCH)
    batch: Batch = []
    for job in jobs:
        is_log = job.is_log
        if batch and (is_log or len(batch) == size):
            yield batch
            batch = []
        if is_log:
            for chunk in logs.chunks(job):
                yield [chunk]
        else:
            batch.append(job)
    if batch:
        yield batch


def _check_batch(linter: Linter, batch: Batch) -> list[FileResult]:
    return [logs.check(linter, task) if isinstance(task, Chunk) else _check_file(linter, task) for task in batch]


def _check_file(linter: Linter, job: Job) -> FileResult:
    """If the run is cached, the result gets the digest of the very bytes that were checked."""
    if job.path is None or job.is_pipe or not inputs.is_recording():
        return linter.check(job)
    try:
        data = inputs.read_regular_file(job.name)
        text = decode(data, job.name)
    except (OSError, UnreadableError):
        return linter.check(job)  # It reports the fault.
    result = linter.check(job, text)
    result.source_digest = inputs.digest(data)
    return result


def _start_pool(project: Project, processes: int) -> "Executor | None":
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    method = start_method()
    paths = [policy.path for policy in project.policies]
    start = project if method == "fork" else (project.root, paths)
    try:
        return ProcessPoolExecutor(processes, get_context(method), _start_worker, (start,))
    except (OSError, NotImplementedError):  # Some sandboxes have no semaphores.
        return None


def _check_in_parallel(
    pool: "Executor", batches: Iterator[Batch], processes: int
) -> Iterator[tuple[Batch, list[FileResult]]]:
    """Only a few batches are under way at a time, so that memory does not grow with the run."""
    pending: deque[tuple[Batch, Future[_Delivery]]] = deque()
    try:
        for batch in batches:
            pending.append((batch, pool.submit(_check_in_worker, batch)))
            if len(pending) > 2 * processes:
                oldest, future = pending.popleft()
                yield oldest, _received(future.result())
        yield from ((oldest, _received(future.result())) for oldest, future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


def _received(delivery: _Delivery) -> list[FileResult]:
    batch_results, update = delivery
    update.add_to_this_process()
    return batch_results


def _start_worker(project: Project | tuple[Path, list[Path]]) -> None:
    """A forked worker has the project. A spawned one gets its folder and its policy files, and loads them again."""
    global _linter
    depend_on_parent()
    gc.freeze()  # A search for cycles among the parent's objects would make a copy of every page that has one.
    with inputs.recorded(_unsent):
        _linter = Linter(project if isinstance(project, Project) else load_project(*project))


def _check_in_worker(batch: Batch) -> _Delivery:
    global _unsent
    recording, _unsent = _unsent, inputs.Recording()
    with inputs.recorded(recording), inputs.scope(inputs.SHARED):
        return _check_batch(_linter, batch), CacheUpdate.take(recording)
