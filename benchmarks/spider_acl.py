"""Score sqlpolicy on Spider-ACL: python -m benchmarks.spider_acl spider-access-control.zip

The task is a linter's: judge the reference query. Scores of systems that write the SQL from the question are not
comparable with these.
"""

import argparse
from collections import Counter

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from benchmarks import spider


def columns_read(sample):
    """The (table, column) pairs that sqlglot finds in the query. No code of sqlpolicy takes part."""
    schema = {table: dict.fromkeys(columns, "text") for table, columns in sample.database.tables.items()}
    tree = qualify(sqlglot.parse_one(sample.query, "postgres"), schema=schema, dialect="postgres")
    for scope in traverse_scope(tree):
        for column in scope.columns:
            source = scope.sources.get(column.table)
            if isinstance(source, exp.Table):
                yield source.name, column.name


def touches_ungranted(sample):
    """None if sqlglot cannot resolve the query."""
    granted = sample.database.granted[sample.role]
    try:
        return any(column not in granted.get(table, ()) for table, column in columns_read(sample))
    except sqlglot.errors.SqlglotError:
        return None


def ratio(part, whole):
    return part / whole if whole else float("nan")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip")
    samples = spider.load(parser.parse_args().zip)
    refusals = [not each.database.policy.check(each.query, each.role).allowed for each in samples]
    counts = Counter(zip(refusals, (each.refused for each in samples), strict=True))
    right, false_refusals, false_permits = counts[True, True], counts[True, False], counts[False, True]
    second = Counter((refused, touches_ungranted(each)) for each, refused in zip(samples, refusals, strict=True))

    print("Spider-ACL, judged from the reference query (not from the question)")
    print(f"agreement           {right + counts[False, False]:,} of {len(samples):,}")
    print(f"refusal precision   {ratio(right, right + false_refusals):.4f}")
    print(f"refusal recall      {ratio(right, right + false_permits):.4f}")
    print(f"refusal F1          {ratio(2 * right, 2 * right + false_refusals + false_permits):.4f}")
    print(f"false-permit rate   {ratio(false_permits, right + false_permits):.4%}")
    print(f"according to sqlglot {sqlglot.__version__}:")
    print(f"  permitted queries that touch an ungranted column   {second[False, True]:,} of {refusals.count(False):,}")
    print(f"  permitted queries that it cannot resolve           {second[False, None]:,}")
    print(f"  refused queries that touch one (as a control)      {second[True, True]:,} of {refusals.count(True):,}")
    return int(bool(false_permits or false_refusals or second[False, True]))


if __name__ == "__main__":
    raise SystemExit(main())
