"""The codex: the known archetypes of failure, and how well each has predicted failures in this run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import sqrt
from typing import Any, NamedTuple

MAX_RECIPES = 5
FALSE_PERMIT, FALSE_REFUSAL = "false-permit", "false-refusal"


class Step(NamedTuple):
    """One step of a perturbation: a variant of a rewrite, such as the variant `upper` of `keyword-case`."""

    rewrite: str
    variant: str
    site: str = ""
    """The kind of place to change. If it is empty, places of every kind are changed."""
    nth: int | None = None
    """If only one of the matching places is changed, this is its index."""

    def __str__(self) -> str:
        text = f"{self.rewrite}: {self.variant}"
        return f"{text} ({self.site})" if self.site else text


Recipe = tuple[Step, ...]


@dataclass
class Entry:
    """An entry of the codex. It describes an archetype, which is a group of failures that have one cause."""

    id: str
    kind: str
    """The kind of target, `checker` or `model`."""
    scope: str
    summary: str
    failures: Counter[str] = field(default_factory=Counter)
    recipes: list[Recipe] = field(default_factory=list)
    """Minimal perturbations that caused the failure, the shortest first."""
    traits: Counter[str] = field(default_factory=Counter)
    """How many of the samples that it was found on had each feature, such as a join."""
    targets: list[str] = field(default_factory=list)
    example: dict[str, Any] = field(default_factory=dict)
    is_shrunk: bool = True
    """This is False if the example was shrunk only until its archetype was recognised. It is not stored."""
    culprits: list[str] = field(default_factory=list)
    """The ids that its failures would have had if they had not been merged. They are not stored."""

    @property
    def count(self) -> int:
        return self.failures.total()

    def absorb(self, other: Entry) -> None:
        """Add another entry's counts, targets and recipes to this one, and keep the smaller example."""
        if not self.example or (other.example and _size(other) < _size(self)):
            self.example = other.example
            self.is_shrunk = other.is_shrunk
        self.failures += other.failures
        self.traits += other.traits
        self.targets = list(dict.fromkeys((*self.targets, *other.targets)))
        self.culprits = list(dict.fromkeys((*self.culprits, *other.culprits)))
        self.recipes = sorted(dict.fromkeys((*self.recipes, *other.recipes)), key=len)[:MAX_RECIPES]

    def blank(self) -> Entry:
        """Return an entry for the same archetype with nothing recorded."""
        return Entry(self.id, self.kind, self.scope, self.summary)


def _size(entry: Entry) -> tuple[bool, int, bool, int]:
    """Order examples. A false permit is the gravest failure, so it comes before any smaller example."""
    example = entry.example
    text = str(example.get("question") or example.get("sql"))
    return example.get("failure") != FALSE_PERMIT, len(example.get("steps", ())), not entry.is_shrunk, len(text)


class Codex:
    """The known archetypes by id, for a run against the named target."""

    def __init__(self, entries: Iterable[Entry] = (), target: str = "") -> None:
        self._target = target
        self.entries = {entry.id: entry for entry in entries}
        self.found: dict[str, Entry] = {}
        """The archetypes that this run has found, with only this run's counts and examples."""
        self._tries: Counter[str] = Counter()
        self._hits: Counter[str] = Counter()

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.kind == kind]

    def add(self, entry: Entry, existing: Entry | None) -> Entry:
        """Record a failure under an existing entry, or else under its own id, and return the updated entry."""
        merged = self.entries.setdefault((existing or entry).id, entry.blank())
        merged.absorb(entry)
        self.found.setdefault(merged.id, merged.blank()).absorb(entry)
        return merged

    def record(self, followed: Iterable[str], found: str | None) -> None:
        """Score the entries that an attempt followed. Finding another archetype says nothing about an entry."""
        for entry_id in followed:
            if found in (None, entry_id):
                self._tries[entry_id] += 1
            if found == entry_id:
                self._hits[entry_id] += 1

    def success_chance(self, entry: Entry) -> float:
        """Estimate the chance that following the entry breaks this target.

        The estimate falls quickly for a weakness that only other targets have shown, so that it gets few tries.
        """
        prior = 0.2 + entry.count / (entry.count + 4)
        if entry.id in self.found:
            prior = max(prior, 1)
        if self.has_shown(entry):
            return (self._hits[entry.id] + prior) / (self._tries[entry.id] + 2)
        return prior / 2 / (self._tries[entry.id] + 1) ** 2

    def has_shown(self, entry: Entry) -> bool:
        """Tell whether this target has shown the weakness, in this run or an earlier one."""
        return entry.id in self.found or self._target in entry.targets


def cosine(one: Mapping[Any, float], other: Mapping[Any, float]) -> float:
    """Return the cosine similarity of two sparse vectors."""
    sizes = sqrt(sum(value * value for value in one.values()) * sum(value * value for value in other.values()))
    return sum(value * other.get(key, 0) for key, value in one.items()) / sizes if sizes else 0.0
