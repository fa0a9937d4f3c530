"""The search loop. It knows no kind of sample and no kind of target; its `Components` supply those.

In each round every sample gets a turn. A turn retrieves entries of the codex, forms hypotheses, and perturbs the sample
for each. The perturbed sample is a probe. It is verified, and then put to the target. A failure is reduced to its
archetype, which goes into the codex.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Generic, NamedTuple, TypeVar

from sqlpolicy.explore.codex import Codex, Entry, Recipe

SampleT = TypeVar("SampleT")
ProbeT = TypeVar("ProbeT", bound=Hashable)

RIGHT = "right"
DISCARDED = "discarded"
"""The probe could not be shown to keep the sample's meaning."""
MALFORMED = "malformed"
"""The target's reply could not be judged."""
FLAKY = "flaky"
"""The target failed, but not when it was asked again."""
NO_FAILURES = (RIGHT, DISCARDED, MALFORMED, FLAKY)
_RESERVED_ATTEMPTS = 2
"""This much of a budget is kept for each sample's first failure, and does not go to breadth."""
_MOST_RESERVED = 0.25
"""No more than this share of a budget is kept in that way."""


class SpentError(Exception):
    """A component may make no more calls. The run ends with the results that it has."""


class Hypothesis(NamedTuple):
    """A perturbation that may break the target."""

    steps: Recipe
    followed: tuple[str, ...] = ()
    """The ids of the codex entries that suggested it."""


@dataclass
class Subject(Generic[SampleT]):
    """A sample that the target gets right, and what has been tried on it."""

    sample: SampleT
    number: int
    attempts: int = 0
    broken_after: int = 0
    """The number of attempts that its first failure took, or 0 if it has not failed."""
    archetypes: set[str] = field(default_factory=set)
    seen: set[int] = field(default_factory=set)
    """The hashes of the probes that have been tried."""


@dataclass
class Turn(Generic[SampleT]):
    """One sample's turn in a round, in which up to `wanted` attempts are made."""

    subject: Subject[SampleT]
    codex: Codex
    entries: list[Entry]
    """The entries of the codex that are most relevant to the sample."""
    wanted: int
    rng: Random
    has_spare: bool = False
    """The run is not near its end, so this turn may go on after the sample's first failure."""
    may_wait: bool = False
    """The rounds are not limited, so the attempts that this turn leaves out go to other samples."""
    has_failed: bool = False
    """An attempt of this turn has made the target fail."""


@dataclass(frozen=True)
class Components(Generic[SampleT, ProbeT]):
    """The functions that adapt the loop to one kind of target."""

    check: Callable[[SampleT], str]
    """Runs the target on an unchanged sample, and returns RIGHT or a kind of failure."""
    retrieve: Callable[[Subject[SampleT], Codex, int], list[Entry]]
    hypothesize: Callable[[Turn[SampleT]], Iterable[Hypothesis]]
    """This may offer more than are wanted, because one that does not apply or was tried is no attempt."""
    perturb: Callable[[SampleT, Recipe], ProbeT | None]
    verify: Callable[[SampleT, ProbeT], bool]
    """Tells whether the probe has kept the sample's meaning."""
    judge: Callable[[SampleT, ProbeT], str]
    abstract: Callable[[Turn[SampleT], ProbeT, str], Entry]
    """Shrinks a failing probe, and returns its archetype."""
    match: Callable[[Entry, Codex], Entry | None] = lambda entry, codex: codex.entries.get(entry.id)
    settle: Callable[[], None] = lambda: None
    """This is called between batches, when no other component is at work."""
    seeks_breadth: bool = False
    """New archetypes come before each sample's first failure, as long as the budget leaves enough for those."""


class Plan(NamedTuple):
    """How long the search runs, and how much it tries at a time."""

    seed: int = 0
    budget: int | None = None
    rounds: int | None = 3
    hypotheses: int = 3
    retrieved: int = 5
    batch: int = 1
    """This many samples take their turn on one state of the codex. Results depend on this, and not on `jobs`."""
    jobs: int = 1


class _Attempt(NamedTuple):
    followed: tuple[str, ...]
    outcome: str
    entry: Entry | None = None


@dataclass
class Run(Generic[SampleT]):
    """The state and the results of a search."""

    codex: Codex
    subjects: list[Subject[SampleT]] = field(default_factory=list)
    wrong: list[tuple[SampleT, str]] = field(default_factory=list)
    """The samples that the target fails unchanged, each with its kind of failure."""
    outcomes: Counter[str] = field(default_factory=Counter)
    failures: list[Entry] = field(default_factory=list)
    """The first failure of each archetype on each sample."""
    rounds: int = 0
    stopped: str = ""
    """The reason why the run ended early, if it did."""

    @property
    def attempts(self) -> int:
        return self.outcomes.total()

    @property
    def broken(self) -> int:
        """The number of samples that some perturbation made the target fail."""
        return sum(1 for subject in self.subjects if subject.broken_after)

    @property
    def ver(self) -> float:
        """SAGE's VER: the share of the initially right samples that were broken."""
        return self.broken / len(self.subjects) if self.subjects else 0.0

    @property
    def apd(self) -> float | None:
        """SAGE's ApD: the attempts spent for each broken sample.

        A sample's attempts count up to its first failure, because later ones look for other archetypes.
        """
        spent = sum(subject.broken_after or subject.attempts for subject in self.subjects)
        return spent / self.broken if self.broken else None


class Explorer(Generic[SampleT, ProbeT]):
    def __init__(self, components: Components[SampleT, ProbeT], codex: Codex, plan: Plan) -> None:
        self.components = components
        self.plan = plan
        self.run: Run[SampleT] = Run(codex)
        """The run is consistent between any two batches, so an interrupted one can be reported."""
        self.on_progress: Callable[[], None] = lambda: None

    def explore(self, samples: Sequence[SampleT]) -> Run[SampleT]:
        pool = ThreadPoolExecutor(self.plan.jobs)
        self._map = pool.map if self.plan.jobs > 1 else map
        try:
            self._start(samples)
            for number in count() if self.plan.rounds is None else range(self.plan.rounds):
                before = self.run.attempts
                try:
                    self._round(number)
                finally:
                    if self.run.attempts > before:
                        self.run.rounds += 1
                if self.run.attempts == before:
                    break
        except SpentError as error:
            self.run.stopped = str(error)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return self.run

    def _start(self, samples: Sequence[SampleT]) -> None:
        """Sort the samples into those that the target gets right unchanged, and the others."""
        for number, outcome in enumerate(self._map(self.components.check, samples)):
            if outcome == RIGHT:
                self.run.subjects.append(Subject(samples[number], number))
            else:
                self.run.wrong.append((samples[number], outcome))
            self.on_progress()

    def _round(self, number: int) -> None:
        """Give each sample a turn. Those that have not failed yet go first."""
        waiting = Random(f"{self.plan.seed} {number}").sample(self.run.subjects, len(self.run.subjects))
        waiting.sort(key=lambda subject: not subject.broken_after)
        while waiting and (turns := list(self._next_batch(waiting, number))):
            self.components.settle()
            results = list(self._map(self._take, turns))
            for turn, (attempts, _) in zip(turns, results, strict=True):
                for attempt in attempts:
                    self._learn(turn.subject, attempt)
            self.on_progress()
            if spent := next((error for _, error in results if error), None):
                raise spent

    def _next_batch(self, waiting: list[Subject[SampleT]], round_number: int) -> Iterator[Turn[SampleT]]:
        """Take samples off the end of `waiting` and yield their turns, as far as the budget reaches."""
        plan = self.plan
        codex = self.run.codex
        attempts_left = plan.batch * plan.hypotheses if plan.budget is None else plan.budget - self.run.attempts
        for _ in range(min(plan.batch, len(waiting))):
            if attempts_left <= 0:
                return
            subject = waiting.pop()
            wanted = min(attempts_left, plan.hypotheses)
            entries = self.components.retrieve(subject, codex, plan.retrieved)
            rng = Random(f"{plan.seed} {round_number} {subject.number}")
            has_spare = plan.budget is None or attempts_left - wanted >= self._reserve(plan.budget)
            has_spare = has_spare and self.components.seeks_breadth and round_number + 1 != plan.rounds
            yield Turn(subject, codex, entries, wanted, rng, has_spare, may_wait=has_spare and plan.rounds is None)
            attempts_left -= wanted

    def _reserve(self, budget: int) -> float:
        return min(_RESERVED_ATTEMPTS * len(self.run.subjects), _MOST_RESERVED * budget)

    def _take(self, turn: Turn[SampleT]) -> tuple[list[_Attempt], SpentError | None]:
        """Make a turn's attempts. A SpentError is returned and not raised, so that earlier attempts count."""
        components, subject, attempts = self.components, turn.subject, list[_Attempt]()
        try:
            for steps, followed in components.hypothesize(turn):
                probe = components.perturb(subject.sample, steps)
                if probe is None or hash(probe) in subject.seen:
                    continue
                subject.seen.add(hash(probe))
                outcome = (
                    components.judge(subject.sample, probe) if components.verify(subject.sample, probe) else DISCARDED
                )
                entry = None if outcome in NO_FAILURES else components.abstract(turn, probe, outcome)
                attempts.append(_Attempt(followed, outcome, entry))
                turn.has_failed |= entry is not None
                if len(attempts) == turn.wanted or (entry and not subject.broken_after and not turn.has_spare):
                    break
        except SpentError as error:
            return attempts, error
        return attempts, None

    def _learn(self, subject: Subject[SampleT], attempt: _Attempt) -> None:
        """Record an attempt in the codex and in the run's results."""
        run, entry = self.run, attempt.entry
        found = run.codex.add(entry, self.components.match(entry, run.codex)).id if entry else None
        subject.attempts += 1
        run.outcomes[attempt.outcome] += 1
        run.codex.record(attempt.followed, found)
        if entry and found and found not in subject.archetypes:
            entry.id = found
            subject.broken_after = subject.broken_after or subject.attempts
            subject.archetypes.add(found)
            run.failures.append(entry)
