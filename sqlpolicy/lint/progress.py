"""A progress bar, for a long run on a terminal."""

import sys
from collections.abc import Sequence
from time import monotonic
from typing import Any

from sqlpolicy.lint.selection import Job
from sqlpolicy.lint.workers import Batch, size

DELAY = 1.0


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
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # a thread, which would be in the way of a fork
            total = sum(map(size, self.jobs))
            self.bar = tqdm(desc="Checking", total=total, initial=self.done, unit="B", unit_scale=True, leave=False)
        elif self.bar is not None:
            self.bar.update(self.done - self.bar.n)

    def make_room(self) -> None:
        if self.bar is not None and sys.stdout.isatty():
            self.bar.clear()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
