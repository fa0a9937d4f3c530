"""A progress bar, for a long run on a terminal."""

import os
import sys
from collections.abc import Sequence
from time import monotonic
from typing import Any

from sqlpolicy.lint.selection import Job
from sqlpolicy.lint.workers import Batch, size

DELAY = 1.0


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError):
        return 80


def new_bar(title: str, total: int, **options: Any) -> Any:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # a thread, which would be in the way of a fork
    # tqdm would draw nothing on a terminal that gives its size as zero.
    return tqdm(desc=title, total=total, leave=False, ncols=min(_columns(), 100), nrows=24, **options)


class Progress:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.wanted = sys.stderr.isatty()
        self.started = monotonic()
        self.done = 0
        self.bar: Any = None

    def advance(self, batch: Batch) -> None:
        if not self.wanted:
            return
        self.done += sum(map(size, batch))
        if self.bar is None and monotonic() - self.started >= DELAY:
            self.bar = new_bar("Checking", sum(map(size, self.jobs)), initial=self.done, unit="B", unit_scale=True)
        elif self.bar is not None:
            self.bar.update(self.done - self.bar.n)

    def make_room(self) -> None:
        if self.bar is not None and sys.stdout.isatty():
            self.bar.clear()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
