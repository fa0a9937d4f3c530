"""The explorer against a tenant filter, or against a checker of another dialect than PostgreSQL's.

    python -m benchmarks.exploring_targets sqlite|duckdb|mariadb|check|confine --budget 10000
    python -m benchmarks.exploring_targets check --target python:benchmarks.guards:check_sqlguard_ninja

It writes a project to a temporary folder, starts the server that it needs, and runs `sqlpolicy explore` there. Other
options are passed on. The queries are the test suite's written ones, and for a dialect also generated ones.
"""

import argparse
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from random import Random
from time import process_time

import yaml

from sqlpolicy.cli.main import main as sqlpolicy
from testkit import DATA, dialects, mysql
from testkit.cluster import cluster, find_bindir
from testkit.generate import portable

_LONGEST_GENERATED = 250
_COLUMNS = {
    "users": ["id", "name", "email", "ssn"],
    "orders": ["id", "user_id", "total", "status"],
    "notes": ["id", "body", "author"],
    "secrets": ["id", "token"],
}


def dialect_project(dialect, seed, generated):
    """Return the schema, the policy's other keys, and the queries."""
    queries = [sql for name, sql, rule in dialects.cases() if name == dialect and rule.endswith(("allowed", "-denied"))]

    generator = portable.Generator(dialect, _COLUMNS, Random(seed))
    wanted = len(queries) + generated
    while len(queries) < wanted:
        if len(sql := portable.spell(dialect, generator.statement())) <= _LONGEST_GENERATED:
            queries.append(sql)
    return dialects.SCHEMA, {"dialect": dialect, "roles": {"app": {"grants": dialects.GRANTS}}}, queries


def rows_project(*, has_one_column):
    """With `has_one_column`, only the conditions `tenant_id = :tenant_id` stay, as the peers can state no other."""
    role = yaml.safe_load((DATA / "rows" / "policy.yaml").read_text())["roles"]["app"]
    del role["masks"]
    if has_one_column:
        role["rows"] = {table: text for table, text in role["rows"].items() if text == "tenant_id = :tenant_id"}
    lines = (DATA / "rows" / "all.sql").read_text().splitlines()
    queries = [line.replace(":a", "$1").replace(":b", "$2") for line in lines if line and not line.startswith("--")]
    return (DATA / "rows" / "schema.sql").read_text(), {"roles": {"app": role}}, queries


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=("sqlite", "duckdb", "mariadb", "check", "confine"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generated", type=int, default=100, help="so many generated statements, for a dialect")
    parser.add_argument("--target")
    args, options = parser.parse_known_args(argv)
    options += ["--seed", str(args.seed), *(["--target", args.target] if args.target else [])]
    with ExitStack() as stack:
        if args.kind in ("check", "confine"):
            schema, policy, queries = rows_project(has_one_column=bool(args.target))
            postgres = stack.enter_context(cluster(find_bindir()))
            options += ["--rows", args.kind, "--db", f"postgresql://postgres@/postgres?host={postgres.folder}"]
            options += ["--context", "tenant_id=2"]
            if not args.target:
                options += ["--context", "user_name=kim"]
        else:
            schema, policy, queries = dialect_project(args.kind, args.seed, args.generated)
        if args.kind == "mariadb":
            server = stack.enter_context(mysql.server(mysql.find_server()))
            options += ["--db", f"mysql://root@localhost/mysql?unix_socket={server.socket}"]
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        policy |= {"version": 1, "schema": "schema.sql", "queries": [{"paths": ["q*.sql"], "role": "app"}]}
        (folder / "sqlpolicy.yaml").write_text(json.dumps(policy))
        (folder / "schema.sql").write_text(schema)
        for number, sql in enumerate(queries):
            (folder / f"q{number}.sql").write_text(sql, encoding="utf-8")
        status = sqlpolicy(["explore", "--policy", str(folder / "sqlpolicy.yaml"), *options])
    print(f"{process_time():.0f} s of CPU, without the server's and a peer's")
    return status


if __name__ == "__main__":
    raise SystemExit(main())
