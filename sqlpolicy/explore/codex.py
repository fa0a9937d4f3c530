"""What is known of a target's weaknesses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import sqrt
from typing import Any, NamedTuple

RECIPES = 5


class Step(NamedTuple):
    """One part of a perturbation."""

    rewrite: str
    variant: str
    site: str = ""
    """Without one, every site."""
    nth: int | None = None
    """Which of those sites, if only one."""

    def __str__(self) -> str:
        return f"{self.rewrite}: {self.variant}" + f" ({self.site})" * bool(self.site)


Recipe = tuple[Step, ...]


@dataclass
class Entry:
    """An archetype: the failures that have one cause."""

    id: str
    kind: str
    """`checker` or `model`."""
    scope: str
    summary: str
    failures: Counter[str] = field(default_factory=Counter)
    recipes: list[Recipe] = field(default_factory=list)
    """Least perturbations that showed it, the shortest first."""
    traits: Counter[str] = field(default_factory=Counter)
    """Of the samples that it was found on."""
    targets: list[str] = field(default_factory=list)
    example: dict[str, Any] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.failures.total()

    def absorb(self, other: Entry) -> None:
        if not self.example or (other.example and _size(other.example) < _size(self.example)):
            self.example = other.example
        self.failures += other.failures
        self.traits += other.traits
        self.targets = list(dict.fromkeys((*self.targets, *other.targets)))
        self.recipes = sorted(dict.fromkeys((*self.recipes, *other.recipes)), key=len)[:RECIPES]

    def blank(self) -> Entry:
        return Entry(self.id, self.kind, self.scope, self.summary)


def _size(example: Mapping[str, Any]) -> tuple[int, int]:
    return len(example.get("steps", ())), len(str(example.get("question") or example.get("sql")))


class Codex:
    def __init__(self, entries: Iterable[Entry] = (), target: str = "") -> None:
        self._target = target
        self.entries = {each.id: each for each in entries}
        self.found: dict[str, Entry] = {}
        """This run's own part of each."""
        self._tries: Counter[str] = Counter()
        self._hits: Counter[str] = Counter()

    def of_kind(self, kind: str) -> list[Entry]:
        return [each for each in self.entries.values() if each.kind == kind]

    def add(self, entry: Entry, same: Entry | None) -> Entry:
        whole = self.entries.setdefault((same or entry).id, entry.blank())
        whole.absorb(entry)
        self.found.setdefault(whole.id, whole.blank()).absorb(entry)
        return whole

    def record(self, followed: Iterable[str], found: str | None) -> None:
        """Of an attempt that followed these entries. A failure of another kind says nothing of them."""
        for each in followed:
            self._tries[each] += found in (None, each)
            self._hits[each] += found == each

    def promise(self, entry: Entry) -> float:
        """The chance that following it breaks this target. Another target's weakness gets only a few tries."""
        guess = 0.2 + entry.count / (entry.count + 4)
        if self.has_shown(entry):
            return (self._hits[entry.id] + max(guess, entry.id in self.found)) / (self._tries[entry.id] + 2)
        return guess / 2 / (self._tries[entry.id] + 1) ** 2

    def has_shown(self, entry: Entry) -> bool:
        """On this target, now or in an earlier run."""
        return entry.id in self.found or self._target in entry.targets


def cosine(one: Mapping[Any, float], other: Mapping[Any, float]) -> float:
    sizes = sqrt(sum(each * each for each in one.values()) * sum(each * each for each in other.values()))
    return sum(value * other.get(key, 0) for key, value in one.items()) / sizes if sizes else 0.0
