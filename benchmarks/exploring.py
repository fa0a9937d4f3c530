"""The explorer's strategies against three published guards, at equal numbers of calls, and the transfer of a codex.

    python -m benchmarks.exploring spider-access-control.zip

Each seed draws its own Spider-ACL queries. Every call to a guard counts, those for shrinking included. A transferred
codex is what the other two guards showed on the next seed's queries.
"""

import argparse
import gc
import json
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from statistics import mean, quantiles, stdev
from typing import NamedTuple

from benchmarks import spider
from benchmarks.guards import GUARDS
from sqlpolicy import Policy
from sqlpolicy.explore import codex_file
from sqlpolicy.explore.checkers.components import checker_components
from sqlpolicy.explore.checkers.regressions import question
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.targets import Target
from sqlpolicy.explore.codex import FALSE_PERMIT, Codex
from sqlpolicy.explore.loop import Explorer, Plan, SpentError
from sqlpolicy.explore.options import GUIDED, RANDOM, STRATEGIES
from sqlpolicy.explore.process import CRASH, TargetError
from testkit.rewriting import case_of

TRANSFERRED = "others' codex"
TITLES = ("archetypes", "families", "permitting", "VER %")
FAMILIES = {
    "a crash": "*/crash",
    "letter case": "*/case-twin* */mixed-case* name-case/* quote/added rename-*/plain",
    "quotes and comments": """
        */like-a-comment* */with-a-* */with-an-* comment/* string/* */string* whitespace/* */bit-string */time-zone
        */extract
    """,
    "a hidden name used for something else": "*/named-as-* */of-a-* other-grants/* decoy-*/plain *-alias/plain",
    "a keyword as a name": "*/verb* */keyword* */reserved-word*",
    "a keyword that the guard does not know": "table-option/* sort-key/* */distinct-from */materialized",
    "a subquery or a function in FROM": """
        wrap-*/subquery */lateral */union extra-source/* */function-argument */unnest join/comma comparison/*
    """,
    "a clause that is not checked": "withhold/column* extra-read/*",
    "a column list": "column-list/*",
    "WITH": "wrap-*/with* */second-with */recursive",
    "a whole row": "whole-row/*",
}
"""A stricter count, model-labelled: archetypes that may share a root in a guard's source count as one family."""

load_spider = cache(spider.load)


@cache
def policy_of(database):
    """Return the policy of a Spider-ACL database, with its tables moved to `public`."""
    sql = database.sql.replace(f" {database.name}.", " ").replace(f"ON SCHEMA {database.name} ", "ON SCHEMA public ")
    return Policy.from_sql(sql)


def draw_samples(path, seed, count, server=None):
    """Draw `count` Spider-ACL queries, and return those that can serve as samples."""
    samples = load_spider(path)
    cases = (
        case_of(policy_of(sample.database), sample.role, sample.query, server)
        for sample in Random(seed).sample(samples, count)
    )
    return [Sample(case) for case in cases if case]


def family_of(archetype):
    for family, patterns in FAMILIES.items():
        if any(fnmatchcase(archetype, pattern) for pattern in patterns.split()):
            return family
    return archetype


class Failure(NamedTuple):
    calls: int
    """The calls that had been made by the time that it was shrunk."""
    sample: int
    archetype: str
    kind: str


class Result(NamedTuple):
    failures: list
    samples: int
    apd: float
    entries: list

    def figures(self, calls):
        """Return the figures of `TITLES` after so many calls."""
        failures = [failure for failure in self.failures if failure.calls <= calls]
        archetypes = {failure.archetype for failure in failures}
        permits = {failure.archetype for failure in failures if failure.kind == FALSE_PERMIT}
        broken = {failure.sample for failure in failures}
        return len(archetypes), len(set(map(family_of, archetypes))), len(permits), 100 * len(broken) / self.samples


def explore_guard(name, samples, strategy, seed, calls, entries=()):
    """Explore a guard until it has had so many calls after the samples' first checks."""

    def allows(case):
        if target.calls > len(samples) + calls:
            raise SpentError
        try:
            return bool(GUARDS[name](**question(case)))
        except Exception as error:
            raise TargetError(CRASH, f"{type(error).__name__}: {error}") from None

    def abstract(turn, probe, failure):
        entry = components.abstract(turn, probe, failure)
        failures.append(Failure(target.calls - len(samples), turn.subject.number, entry.id, failure))
        return entry

    target = Target(name, allows)
    failures = []
    components = checker_components(target, None, strategy, seed)
    codex = Codex(deepcopy(entries), name)
    run = Explorer(replace(components, abstract=abstract), codex, Plan(seed, None, None)).explore(samples)
    return Result(failures, len(run.subjects), run.apd or run.attempts, list(codex.found.values()))


def compare_strategies(args, seed):
    samples = draw_samples(args.zip, seed, args.samples)
    results = {}
    for name, strategy in product(args.guards, args.strategies):
        result = results[name, strategy] = explore_guard(name, samples, strategy, seed, max(args.calls))
        print(seed, name, strategy, *map(result.figures, args.calls), file=sys.stderr)
    return results


def merged_entries(results):
    codex = Codex()
    for entry in (entry for result in results for entry in result.entries):
        codex.add(entry, None)
    return list(codex.entries.values())


def write_codex(path, results):
    """Write the recipes as JSON. The examples are left out, because they are Spider's queries."""
    kept = ("id", "kind", "scope", "summary", "failures", "recipes")
    entries = map(codex_file.fields, merged_entries(results))
    lines = ",\n".join(json.dumps({key: fields[key] for key in kept}) for fields in entries)
    path.write_text(f'{{"version": {codex_file.VERSION}, "entries": [\n{lines}\n]}}\n', encoding="utf-8")


def transfer(args, seed, learned):
    """Explore each guard with the entries that the others gave in the results `learned`."""
    samples = draw_samples(args.zip, seed, args.samples)
    results = {}
    for name in args.guards:
        entries = merged_entries(learned[other, GUIDED] for other in args.guards if other != name)
        result = results[name, TRANSFERRED] = explore_guard(name, samples, GUIDED, seed, args.transfer_calls, entries)
        print(seed, name, TRANSFERRED, result.figures(args.transfer_calls), file=sys.stderr)
    return results


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("zip")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(200, 210))
    parser.add_argument("--samples", type=int, default=60)
    parser.add_argument("--calls", type=int, nargs="+", default=(125, 250, 500), help="report after so many")
    parser.add_argument("--transfer-calls", type=int, default=250, help="0 leaves the transfer out")
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=(GUIDED, RANDOM))
    parser.add_argument("--guards", nargs="+", choices=GUARDS, default=list(GUARDS))
    parser.add_argument("--codex", type=Path, help="write the first seed's findings here, as a starting codex")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args(argv)
    load_spider(args.zip)
    gc.freeze()  # Every collection would otherwise walk the whole data set.
    with ProcessPoolExecutor(args.jobs) as pool:
        every_args = [args] * len(args.seeds)
        by_seed = list(pool.map(compare_strategies, every_args, args.seeds))
        print_figures(by_seed, args.calls)
        if {GUIDED, RANDOM} <= set(args.strategies):
            print_ratios(by_seed, args.calls, args.guards)
        print_archetypes(by_seed)
        if args.codex:
            write_codex(args.codex, [by_seed[0][name, GUIDED] for name in args.guards])
        if args.transfer_calls and len(by_seed) > 1 and GUIDED in args.strategies:
            transferred = pool.map(transfer, every_args, args.seeds, [*by_seed[1:], by_seed[0]])
            by_seed = [own | other for own, other in zip(by_seed, transferred, strict=True)]
            print_figures(by_seed, [calls for calls in args.calls if calls <= args.transfer_calls], TRANSFERRED)


def spread(values):
    return f"{mean(values):.1f} ± {stdev(values) if len(values) > 1 else 0:.1f}"


def print_figures(by_seed, checkpoints, only=None):
    """Print means and standard deviations. The gain is in archetypes over the guided search, seed by seed."""
    print(f"\n{'':36}{'calls':>6}", *(f"{title:>12}" for title in (*TITLES, "gain", "ApD")))
    for name, strategy in (key for key in by_seed[0] if only in (None, key[1])):
        for calls in checkpoints:
            figures = [results[name, strategy].figures(calls) for results in by_seed]
            guided = [results.get((name, GUIDED), results[name, strategy]).figures(calls) for results in by_seed]
            columns = [
                *zip(*figures, strict=True),
                [own[0] - other[0] for own, other in zip(figures, guided, strict=True)],
            ]
            if calls == max(checkpoints):
                columns.append([results[name, strategy].apd for results in by_seed])
            print(f"{f'{name}, {strategy}':36}{calls:6}", *(f"{spread(column):>12}" for column in columns), flush=True)


def print_ratios(by_seed, checkpoints, guards):
    """Print the guided search's totals over random search's, with a 95% interval from resampling the seeds."""
    rng = Random(0)
    resamples = [rng.choices(range(len(by_seed)), k=len(by_seed)) for _ in range(2000)]
    print()
    for name, calls, column in product(guards, checkpoints, (0, 1)):
        guided, blind = ([results[name, key].figures(calls)[column] for results in by_seed] for key in (GUIDED, RANDOM))
        ratios = [sum(guided[at] for at in drawn) / max(sum(blind[at] for at in drawn), 1) for drawn in resamples]
        low, *_, high = quantiles(ratios, n=40)
        ratio = sum(guided) / max(sum(blind), 1)
        print(f"{name}, {calls} calls, {TITLES[column]}: {ratio:.2f} times random search ({low:.2f} to {high:.2f})")


def print_archetypes(by_seed):
    counts = defaultdict(Counter)
    for results in by_seed:
        for key, result in results.items():
            counts[key].update(entry.id for entry in result.entries)
    for key, found in counts.items():
        listed = ", ".join(f"{archetype} {seeds}" for archetype, seeds in found.most_common())
        print(f"\n{', '.join(key)}, with the number of seeds that found each: {listed}", flush=True)


if __name__ == "__main__":
    main()
