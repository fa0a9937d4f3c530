"""The loop. It knows no kind of sample and no kind of target: `Parts` bring those."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Generic, NamedTuple, TypeVar

from sqlpolicy.explore.codex import Codex, Entry, Recipe

S = TypeVar("S")
P = TypeVar("P", bound=Hashable)
RIGHT, DISCARDED, MALFORMED, FLAKY = "right", "discarded", "malformed", "flaky"
NO_FAILURES = (RIGHT, DISCARDED, MALFORMED, FLAKY)


class SpentError(Exception):
    """A part may make no more calls. The run ends with what it has."""


class Hypothesis(NamedTuple):
    steps: Recipe
    followed: tuple[str, ...] = ()
    """The entries of the codex that it comes from."""


@dataclass
class Subject(Generic[S]):
    """A sample that the target gets right, and what has been tried on it."""

    sample: S
    number: int
    attempts: int = 0
    broken_after: int = 0
    """The number of attempts that its first failure took."""
    archetypes: set[str] = field(default_factory=set)
    seen: set[int] = field(default_factory=set)


@dataclass
class Turn(Generic[S]):
    subject: Subject[S]
    codex: Codex
    entries: list[Entry]
    """The most relevant of the codex."""
    wanted: int
    rng: Random


@dataclass(frozen=True)
class Parts(Generic[S, P]):
    check: Callable[[S], str]
    """How the target does on a sample as it is: RIGHT, or a kind of failure."""
    retrieve: Callable[[Subject[S], Codex, int], list[Entry]]
    hypothesize: Callable[[Turn[S]], Iterable[Hypothesis]]
    """It may offer more than are wanted: one that does not apply, or has been tried, is no attempt."""
    perturb: Callable[[S, Recipe], P | None]
    verify: Callable[[S, P], bool]
    """Whether the meaning held."""
    judge: Callable[[S, P], str]
    abstract: Callable[[Turn[S], P, str], Entry]
    """Shrinks a failure, and gives its archetype."""
    match: Callable[[Entry, Codex], Entry | None] = lambda entry, codex: codex.entries.get(entry.id)
    settle: Callable[[], None] = lambda: None
    """Called between batches, when no other part is at work."""


class Plan(NamedTuple):
    seed: int = 0
    budget: int | None = None
    rounds: int | None = 3
    hypotheses: int = 3
    retrieved: int = 5
    batch: int = 1
    """So many samples take their turn on one state of the codex. Results depend on this, and not on `jobs`."""
    jobs: int = 1


class _Attempt(NamedTuple):
    followed: tuple[str, ...]
    outcome: str
    entry: Entry | None = None


@dataclass
class Run(Generic[S]):
    codex: Codex
    subjects: list[Subject[S]] = field(default_factory=list)
    wrong: list[tuple[S, str]] = field(default_factory=list)
    """The samples that the target fails as they are."""
    outcomes: Counter[str] = field(default_factory=Counter)
    failures: list[Entry] = field(default_factory=list)
    """The first of each archetype on each sample."""
    rounds: int = 0
    stopped: str = ""

    @property
    def attempts(self) -> int:
        return self.outcomes.total()

    @property
    def broken(self) -> int:
        return sum(bool(each.broken_after) for each in self.subjects)

    @property
    def ver(self) -> float:
        return self.broken / len(self.subjects) if self.subjects else 0.0

    @property
    def apd(self) -> float | None:
        """A sample's attempts count up to its first failure. Later ones look for other archetypes."""
        spent = sum(each.broken_after or each.attempts for each in self.subjects)
        return spent / self.broken if self.broken else None


class Explorer(Generic[S, P]):
    def __init__(self, parts: Parts[S, P], codex: Codex, plan: Plan) -> None:
        self.parts = parts
        self.plan = plan
        self.run: Run[S] = Run(codex)
        """It is whole between any two batches, so an interrupted run can be reported."""
        self.watch: Callable[[Run[S]], None] = lambda _: None

    def explore(self, samples: Sequence[S]) -> Run[S]:
        pool = ThreadPoolExecutor(self.plan.jobs)
        self._map = pool.map if self.plan.jobs > 1 else map
        try:
            self._start(samples)
            for number in count() if self.plan.rounds is None else range(self.plan.rounds):
                before = self.run.attempts
                try:
                    self._round(number)
                finally:
                    self.run.rounds += self.run.attempts > before
                if self.run.attempts == before:
                    break
        except SpentError as error:
            self.run.stopped = str(error)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return self.run

    def _start(self, samples: Sequence[S]) -> None:
        for number, outcome in enumerate(self._map(self.parts.check, samples)):
            if outcome == RIGHT:
                self.run.subjects.append(Subject(samples[number], number))
            else:
                self.run.wrong.append((samples[number], outcome))
            self.watch(self.run)

    def _round(self, number: int) -> None:
        """Samples that have not failed yet go first."""
        waiting = Random(f"{self.plan.seed} {number}").sample(self.run.subjects, len(self.run.subjects))
        waiting.sort(key=lambda each: not each.broken_after)
        while waiting and (turns := list(self._batch(waiting, number))):
            self.parts.settle()
            results = list(self._map(self._take, turns))
            for turn, (attempts, _) in zip(turns, results, strict=True):
                for attempt in attempts:
                    self._learn(turn.subject, attempt)
            self.watch(self.run)
            if spent := next((error for _, error in results if error), None):
                raise spent

    def _batch(self, waiting: list[Subject[S]], number: int) -> Iterator[Turn[S]]:
        plan, codex = self.plan, self.run.codex
        left = plan.batch * plan.hypotheses if plan.budget is None else plan.budget - self.run.attempts
        for _ in range(min(plan.batch, len(waiting))):
            if left <= 0:
                return
            subject, wanted = waiting.pop(), min(left, plan.hypotheses)
            entries = self.parts.retrieve(subject, codex, plan.retrieved)
            yield Turn(subject, codex, entries, wanted, Random(f"{plan.seed} {number} {subject.number}"))
            left -= wanted

    def _take(self, turn: Turn[S]) -> tuple[list[_Attempt], SpentError | None]:
        parts, subject, attempts = self.parts, turn.subject, list[_Attempt]()
        try:
            for steps, followed in parts.hypothesize(turn):
                probe = parts.perturb(subject.sample, steps)
                if probe is None or hash(probe) in subject.seen:
                    continue
                subject.seen.add(hash(probe))
                outcome = parts.judge(subject.sample, probe) if parts.verify(subject.sample, probe) else DISCARDED
                entry = None if outcome in NO_FAILURES else parts.abstract(turn, probe, outcome)
                attempts.append(_Attempt(followed, outcome, entry))
                if len(attempts) == turn.wanted or (entry and not subject.broken_after):
                    break
        except SpentError as error:
            return attempts, error
        return attempts, None

    def _learn(self, subject: Subject[S], attempt: _Attempt) -> None:
        run, entry = self.run, attempt.entry
        found = run.codex.add(entry, self.parts.match(entry, run.codex)).id if entry else None
        subject.attempts += 1
        run.outcomes[attempt.outcome] += 1
        run.codex.record(attempt.followed, found)
        if entry and found and found not in subject.archetypes:
            entry.id = found
            subject.broken_after = subject.broken_after or subject.attempts
            subject.archetypes.add(found)
            run.failures.append(entry)
