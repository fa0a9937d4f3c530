"""Time one check, beside other guards and at two sizes of catalog: python -m benchmarks.speed spider-access-control.zip

Each distinct query is checked once a round, as one of its roles. Nothing keeps results, and setting up is not timed.
The checkers take turns, and the best round of each counts.
"""

import argparse
from functools import cache
from random import Random
from time import perf_counter

from benchmarks import peers, spider
from sqlpolicy import Policy

ROUNDS = 5
QUERIES = (
    "SELECT a.c1, count(*) FROM t1 a JOIN t2 b ON a.id = b.c2 WHERE b.c3 > 1 GROUP BY a.c1 ORDER BY 2 LIMIT 5",
    "SELECT * FROM t3",
    "SELECT id FROM nowhere",
    "INSERT INTO t4 (c1) VALUES (1) RETURNING id",
    "CREATE TEMP TABLE scratch AS SELECT id FROM t5; SELECT * FROM scratch",
)


def best_times(contenders):
    """Microseconds for a check. Each contender is a list of a checker and its SQL."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        for name, jobs in contenders.items():
            start = perf_counter()
            for check, sql in jobs:
                check(sql)
            best[name] = min(best[name], (perf_counter() - start) / len(jobs) * 1e6)
    return best


def beside_peers(samples):
    # A peer raises on column names that need quotes.
    samples = [each for each in samples if all("".join(row).isidentifier() for row in each.database.tables.values())]
    Random(0).shuffle(samples)
    chosen = list({each.query: each for each in samples}.values())
    contenders = {}
    for name, make in (peers.OURS | peers.PEERS).items():
        prepared = cache(make)
        contenders[name] = [(prepared(each.database, each.role), each.query) for each in chosen]
    times = best_times(contenders)
    fastest = min(times[name] for name in peers.PEERS)
    print(f"{len(chosen):,} distinct queries, of which PostgreSQL refuses {sum(each.refused for each in chosen):,}")
    for name, jobs in contenders.items():
        right = sum(check(sql) != each.refused for (check, sql), each in zip(jobs, chosen, strict=True))
        print(f"{name:<28} {times[name]:6.0f} us  {fastest / times[name]:4.1f} x the fastest peer  {right:,} right")


def catalog_of(tables):
    columns = ", ".join(f"c{number} int" for number in range(1, 10))
    ddl = (
        f"CREATE TABLE t{n} (id serial PRIMARY KEY, {columns}); GRANT SELECT (id, c1, c2, c3), INSERT ON t{n} TO app;"
        for n in range(tables)
    )
    policy = Policy.from_sql("".join(ddl))
    return [(lambda sql: policy.check(sql, "app").allowed, sql) for sql in QUERIES] * 400


def by_size():
    times = best_times({tables: catalog_of(tables) for tables in (20, 2000)})
    print(f"20 tables {times[20]:.0f} us, 2,000 tables {times[2000]:.0f} us: a ratio of {times[2000] / times[20]:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip")
    beside_peers(spider.load(parser.parse_args().zip))
    by_size()


if __name__ == "__main__":
    main()
