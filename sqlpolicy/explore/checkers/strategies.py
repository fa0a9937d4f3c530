"""Ways to choose what to try next."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from random import Random

from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.shrinking import KIND, cause, is_known
from sqlpolicy.explore.checkers.targets import FALSE_PERMIT, FALSE_REFUSAL
from sqlpolicy.explore.codex import Codex, Entry, Recipe, Step, cosine
from sqlpolicy.explore.loop import Hypothesis, Subject, Turn
from sqlpolicy.explore.process import HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import REWRITES, WITHHOLD

Strategy = Callable[[Turn[Sample]], Iterator[Hypothesis]]
_OFFERS = 60
_WORTH_FOLLOWING = 0.08
_CROWDED = 3


def _withholding(rng: Random) -> Step:
    return Step(WITHHOLD, "column" if rng.random() < 0.8 else "table", nth=rng.randrange(999))


def _drawn(rng: Random, rules: Sequence[Step]) -> list[Step]:
    """Any number of rewrites: one attempt then tests many, and shrinking tells them apart.

    They are equally likely, however many variants they have. A step is made at every site, or at one.
    """
    by_rewrite: dict[str, list[Step]] = {}
    for each in rules:
        by_rewrite.setdefault(each.rewrite, []).append(each)
    by_rewrite.pop(WITHHOLD, None)
    chosen = [
        rng.choice(own) for own in rng.sample(list(by_rewrite.values()), rng.randint(bool(by_rewrite), len(by_rewrite)))
    ]
    is_single = (REWRITES[each.rewrite].is_single or rng.random() < 0.25 for each in chosen)
    return [each._replace(nth=rng.randrange(999)) if one else each for each, one in zip(chosen, is_single, strict=True)]


def _without_hangs(rules: Sequence[Step], codex: Codex) -> list[Step]:
    """Each would cost the whole time-out again."""
    hanging = {each.recipes[0][-1][:2] for each in codex.found.values() if HANG in each.failures and each.recipes}
    plainest = {name for name, variant in hanging if variant == REWRITES[name].variants[0] or REWRITES[name].by_site}
    return [each for each in rules if each[:2] not in hanging and each.rewrite not in plainest]


def at_random(rules: Sequence[Step]) -> Strategy:
    def offers(turn: Turn[Sample]) -> Iterator[Hypothesis]:
        own = _without_hangs(rules, turn.codex)
        for _ in range(_OFFERS):
            withholds = turn.rng.random() < 0.5 or not turn.subject.sample.case.allowed
            yield Hypothesis((*[_withholding(turn.rng)] * withholds, *_drawn(turn.rng, own)))

    return offers


def fixed_list(rules: Sequence[Step], seed: int) -> Strategy:
    """Each rule by itself, with and without a privilege withheld. Each sample starts elsewhere in the list."""
    listed = [(each, side) for each in rules for side in (False, True) if side or each.rewrite != WITHHOLD]
    Random(seed).shuffle(listed)
    positions: dict[int, int] = {}

    def offers(turn: Turn[Sample]) -> Iterator[Hypothesis]:
        number, case = turn.subject.number, turn.subject.sample.case
        own = set(_without_hangs(rules, turn.codex))
        while (position := positions.get(number, 0)) < len(listed):
            positions[number] = position + 1
            rule, withholds = listed[(number * 37 + position) % len(listed)]
            if rule in own and library.changes(case, rule):
                step = rule._replace(nth=turn.rng.randrange(999)) if REWRITES[rule.rewrite].is_single else rule
                yield Hypothesis((*[_withholding(turn.rng)] * (withholds and rule.rewrite != WITHHOLD), step))

    return offers


def _fitting(case: Case, entry: Entry, rng: Random) -> Recipe:
    """The first of the entry's recipes that can be followed here. If the case lacks a site, another may do."""
    recipes = [each for each in entry.recipes if each and all(map(library.is_known, each))]
    if not case.allowed and set(entry.failures) <= {FALSE_PERMIT, FALSE_REFUSAL}:  # no refusal of it is false
        recipes = [each for each in recipes if each[0].rewrite == WITHHOLD]
    for keeps_sites in (True, False):
        for recipe in recipes:
            steps = tuple(
                Step(
                    each.rewrite,
                    each.variant,
                    each.site if keeps_sites or (REWRITES[each.rewrite].by_site and each is recipe[-1]) else "",
                    rng.randrange(999) if REWRITES[each.rewrite].is_single else None,
                )
                for each in recipe
            )
            done = {each.rewrite for each in library.compose(case, steps).steps}
            if recipe[-1].rewrite in done or (
                recipe[-1].rewrite == "keyword-case" and len(done) == len(recipe) - 1 > 0
            ):
                return steps
    return ()


def retrieve(subject: Subject[Sample], codex: Codex, most: int) -> list[Entry]:
    """Those that apply to the sample, by their promise and by how like it their samples were."""
    sample, found = subject.sample, list[Entry]()
    entries = [each for each in codex.of_kind(KIND) if each.id not in subject.archetypes]
    entries = [each for each in entries if HANG not in codex.found.get(each.id, each.blank()).failures]
    entries.sort(key=lambda each: -codex.promise(each) * (0.5 + cosine(sample.traits, each.traits)))
    for entry in entries[: 8 * most]:
        if len(found) < most and _fitting(sample.case, entry, Random(0)):
            found.append(entry)
    return found


def replaying(turn: Turn[Sample]) -> Iterator[Hypothesis]:
    """Nothing but what the codex holds."""
    for entry in turn.codex.of_kind(KIND):
        if entry.id not in turn.subject.archetypes:
            yield Hypothesis(_fitting(turn.subject.sample.case, entry, Random(0)), (entry.id,))


def _rarity(rule: Step) -> tuple[int, int]:
    own = REWRITES[rule.rewrite]
    return own.variants.index(rule.variant) - 2 * own.by_site, -list(REWRITES).index(rule.rewrite)


class Guided:
    """Follows the codex to a sample's first failure, and from then on steers away from what is known."""

    def __init__(self, rules: Sequence[Step]) -> None:
        self._rules = sorted(rules, key=_rarity)
        self._swept: set[tuple[Step, str, bool]] = set()
        self._uses: Counter[tuple[str, str]] = Counter()

    def __call__(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        rng, codex, case, is_broken = turn.rng, turn.codex, turn.subject.sample.case, turn.subject.broken_after
        rules = _without_hangs(self._rules, codex)
        fresh = [each for each in rules if not is_known(each, codex.found)] or rules
        refusals = {name for name, each in codex.found.items() if set(each.failures) == {FALSE_REFUSAL}}
        clear = [each for each in rules if not is_known(each, refusals)] or rules  # they would hide a false permit
        entries = [each for each in turn.entries if codex.promise(each) > _WORTH_FOLLOWING]
        shown = [each for each in entries if codex.has_shown(each) and not (is_broken and each.id in codex.found)]
        yield from islice(self._following(shown, turn, rules), max(turn.wanted - 1, 1))
        yield from islice(self._following([e for e in entries if not codex.has_shown(e)], turn, rules, clear), 1)
        if is_broken and len(codex.found) >= _CROWDED:
            yield from islice(self._sweep(case, fresh), max(turn.wanted - 1, 1))
        for offer in range(_OFFERS):
            if offer == 2:
                yield from islice(self._sweep(case, [each for each in rules if each.rewrite == WITHHOLD]), 1)
            side = [_withholding(rng)] * (rng.random() < 0.5 or not case.allowed)
            is_old = cause(library.compose(case, side).steps) in codex.found
            own = fresh if is_broken and rng.random() < 0.9 else clear if side else rules
            yield Hypothesis((*side * (not is_old), *self._least_tried(rng, own)))

    def _following(
        self, entries: list[Entry], turn: Turn[Sample], rules: list[Step], clear: list[Step] | None = None
    ) -> Iterator[Hypothesis]:
        """What draws a false refusal can be piled up. What draws a false permit goes alone: a refusal would hide it.

        With `clear`, the entries have not shown on this target. Each then only rides along with a search of its own.
        """
        case = turn.subject.sample.case
        recipes = [(each.id, _fitting(case, each, turn.rng)) for each in entries]
        piled = [each for each in recipes if case.allowed and not any(own.rewrite == WITHHOLD for own in each[1])]
        for each in (each for each in recipes if each not in piled[1:]):
            followed = piled if each in piled else [each]
            known = dict.fromkeys(step for _, own in followed for step in own)
            taken, others = {own.rewrite for own in known}, rules if each in piled else clear or []
            more = [own for own in self._least_tried(turn.rng, others) if own.rewrite not in taken]
            yield Hypothesis((*known, *more), tuple(name for name, _ in followed))

    def _sweep(self, case: Case, rules: list[Step]) -> Iterator[Hypothesis]:
        """Each rule once by itself, the everyday ones first. Among many weaknesses, one step hides another."""
        for rule in rules:
            by_site = REWRITES[rule.rewrite].by_site
            if not by_site and (rule, "", case.allowed) in self._swept:
                continue
            for site in dict.fromkeys(each.site if by_site else "" for each in library.changes(case, rule)):
                if (rule, site, case.allowed) not in self._swept:
                    whole = rule._replace(site=site) if rule.rewrite == WITHHOLD else rule
                    self._swept |= {
                        (rule, e.site if by_site else "", case.allowed) for e in library.changes(case, whole)
                    }
                    yield Hypothesis((whole,))

    def _least_tried(self, rng: Random, rules: Sequence[Step]) -> list[Step]:
        steps = min(
            (_drawn(rng, rules) for _ in range(3)), key=lambda own: min((self._uses[e[:2]] for e in own), default=0)
        )
        self._uses.update(each[:2] for each in steps)
        return steps
