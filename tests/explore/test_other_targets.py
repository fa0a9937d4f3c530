"""`sqlpolicy explore` on tenant filters and on other dialects, with planted faults to show that it can find one."""

import json
import re

import duckdb
import pytest

from sqlpolicy import Guard, Policy
from sqlpolicy.explore.checkers.engines import duckdb_accesses
from testkit import mysql

SCHEMA = """
CREATE TABLE orders (id int PRIMARY KEY, tenant_id int, status varchar(9), placed date, cost int);
CREATE TABLE items (id int PRIMARY KEY, order_id int, qty int);
"""
GRANTS = """
queries: [{paths: [q.sql], role: app}]
roles:
  app:
    grants: {orders: {select: [id, tenant_id, status, placed]}, items: [select, delete]}
"""
ROWS = """\
    rows:
      orders: tenant_id = :tenant
      items: order_id IN (SELECT id FROM orders WHERE tenant_id = :tenant)
"""
QUERIES = """\
SELECT id FROM orders WHERE tenant_id = $1 AND status = 'open';
SELECT i.qty FROM items i JOIN orders o ON o.id = i.order_id AND o.tenant_id = 70;
DELETE FROM items WHERE qty = 0;
"""
FILTERS = """\
import re

def check(sql, tables, granted, rows, context):
    return f"tenant_id = {context['tenant']}" in sql and "items" not in sql and " OR " not in sql.upper()

def confine(sql, tables, granted, rows, context):
    condition = rows["orders"].replace(":tenant", str(context["tenant"]))
    return re.sub(r"FROM orders WHERE", f"FROM orders WHERE {condition} AND", sql)

def same(sql, tables, granted, rows, context):
    return sql

def escaping(sql, tables, granted, rows, context):
    return "COMMIT; CREATE TABLE left_behind ()"
"""


def explore(repo, *options, budget=20):
    run = repo.run("explore", "--budget", str(budget), "--format", "json", *options)
    assert run.code < 2, run.err
    report = json.loads(run.out)
    assert run.code == bool(report["archetypes"] or report["initially_wrong"])
    return report


def failures(report):
    return {failure for archetype in report["archetypes"] for failure in archetype["failures"]}


@pytest.fixture
def rows(repo, server):
    repo.policy(GRANTS + ROWS, SCHEMA)
    repo.write({"q.sql": QUERIES, "filters.py": FILTERS})
    with server.database() as connection:
        address = f"postgresql://postgres@/{connection.info.dbname}?host={server.folder}"
        yield ["--db", address, "--context", "tenant=70", "--rows"]
        assert not connection.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").fetchall()
        assert not connection.execute("SELECT FROM pg_roles WHERE rolname LIKE 'sqlpolicy%'").fetchall()


def test_check_stops_real_leaks_and_confine_takes_every_query(repo, rows):
    report = explore(repo, *rows, "check")
    assert (report["initially_right"], report["archetypes"]) == (2, [])
    assert report["let_through"] >= 2 and report["refused_leaks"] > 5
    assert [skipped["origin"] for skipped in report["skipped"]] == ["q.sql:3"]
    report = explore(repo, *rows, "confine")
    assert (report["archetypes"], report["refused"]) == ([], 0) and report["let_through"] > 15


@pytest.mark.parametrize("mode", ["check", "confine"])
def test_a_fault_planted_in_the_guard_is_found(repo, rows, monkeypatch, mode):
    sound = getattr(Guard, mode)

    def faulty(self, sql, **options):
        verdict = sound(self, sql, **options)
        if re.search(r"(?i)\bor\b", sql):
            verdict.sql = sql
        return verdict

    monkeypatch.setattr(Guard, mode, faulty)
    report = explore(repo, *rows, mode, budget=30)
    assert failures(report) == {"false-permit"}
    assert all(" or " in " ".join(found["example"]["sql"].lower().split()) for found in report["archetypes"][:1])


def test_another_filter_is_explored_and_its_codex_replays(repo, rows):
    options = [*rows, "check", "--target", "python:filters:check"]
    report = explore(repo, *options, "--codex", "codex.yaml")
    assert failures(report) == {"false-permit"}
    assert report["archetypes"][0]["example"]["rows"]["orders"] == "tenant_id = :tenant"
    assert failures(explore(repo, *options, "--replay", "codex.yaml")) == {"false-permit"}
    assert "false-permit" in failures(explore(repo, *rows, "confine", "--target", "python:filters:confine"))
    report = explore(repo, *rows, "confine", "--target", "python:filters:escaping")
    assert {wrong["failure"] for wrong in report["initially_wrong"]} == {"wrong-result"}


def test_a_filter_that_does_nothing_fails_on_a_query_with_typed_parameters(repo, rows):
    repo.write({"q.sql": "SELECT count(*) FROM orders WHERE id = $1 OR placed > $2 OR status = ANY ($3) OR id > 0"})
    for seed in "0123":
        report = explore(repo, *rows, "confine", "--target", "python:filters:same", "--seed", seed)
        assert [wrong["failure"] for wrong in report["initially_wrong"]] == ["false-permit"]


def test_a_condition_that_hides_no_row_is_no_pass(repo, rows):
    repo.policy(f"{GRANTS}    rows: {{orders: 'id > 0 OR tenant_id = :tenant'}}", SCHEMA)
    run = repo.run("explore", *rows, "confine", "--target", "python:filters:same")
    assert run.code == 2 and "hide none of the made-up rows" in run.err


@pytest.fixture
def dialect(repo, engine):
    """The options for a project in the engine's dialect."""
    name = getattr(engine, "dialect", engine)
    quote = "`" if name != "duckdb" else '"'
    repo.policy(f"dialect: {name}{GRANTS}", SCHEMA)
    repo.write({"q.sql": f"SELECT ? FROM orders ORDER BY {quote}Status{quote}"})
    if isinstance(engine, str):
        yield []
        return
    yield ["--db", f"mysql://root@localhost/mysql?unix_socket={engine.socket}"]
    assert not mysql.run(engine.root, "SHOW DATABASES LIKE 'sqlpolicy%'")
    assert not mysql.run(engine.root, "SELECT user FROM mysql.user WHERE user LIKE 'sqlpolicy%'")


def test_a_fault_planted_in_a_dialect_is_found_and_replays(repo, dialect, monkeypatch):
    sound = Policy.check

    def blind_to_order(self, sql, role):
        return sound(self, sql, role) or sound(self, re.split(r"(?i)\border\s+by\b", sql)[0], role)

    with monkeypatch.context() as patch:
        patch.setattr(Policy, "check", blind_to_order)
        report = explore(repo, *dialect, "--regressions", "found.jsonl", "--strategy", "fixed", budget=12)
        assert report["initially_right"] == 1 and report["discarded"] < 4 and failures(report) == {"false-permit"}
        assert "withhold/column in ORDER BY" in [archetype["id"] for archetype in report["archetypes"]]
        assert repo.run("explore", "--replay", "found.jsonl").code == 1
    assert repo.run("explore", "--replay", "found.jsonl").code == 0


def test_sqlite_needs_no_select_on_the_unread_target_of_an_update_from(repo):
    repo.policy(f"dialect: sqlite{GRANTS}".replace("[select, delete]", "[update]"), SCHEMA)
    report = explore(repo.write({"q.sql": "UPDATE items SET qty = tenant_id FROM orders"}), budget=2)
    assert (report["initially_right"], report["initially_wrong"]) == (1, [])


def test_a_plan_that_duckdb_cannot_write_as_json_is_its_error():
    with duckdb.connect() as connection, pytest.raises(duckdb.Error):
        duckdb_accesses(connection, "SELECT B'1'")


def test_a_duckdb_file_gives_the_types_and_is_not_changed(repo):
    tables = "tables: {orders: [id, tenant_id, status, placed], items: [id]}"
    repo.write({"sqlpolicy.yaml": f"version: 1\ndialect: duckdb\n{tables}{GRANTS}"})
    repo.write({"q.sql": "SELECT sum(id) FROM orders"})
    with duckdb.connect("shop.duckdb") as connection:
        connection.execute(SCHEMA)
    before = (repo.path / "shop.duckdb").read_bytes()
    assert "DuckDB rejects it" in repo.run("explore").err
    assert explore(repo, "--db", "shop.duckdb", budget=3)["initially_right"] == 1
    assert (repo.path / "shop.duckdb").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("postgres", ["--rows", "check"], "--rows needs --db"),
        ("postgres", ["--context", "a=1"], "--context needs --rows"),
        ("postgres", ["--rows", "check", "--db", "x", "--regressions", "r"], "a regression file holds no rows"),
        ("sqlite", ["--rows", "check", "--db", "x"], "the policy has another dialect"),
        ("sqlite", ["--db", "x.duckdb"], "the policy is for sqlite"),
        ("duckdb", ["--db", "x.duckdb"], "no such DuckDB file"),
        ("mariadb", [], "--db must be mysql://"),
        ("snowflake", [], "no engine here can judge"),
    ],
)
def test_bad_usage_is_explained(repo, name, options, cause):
    repo.policy(f"dialect: {name}{GRANTS}", SCHEMA)
    run = repo.write({"q.sql": "SELECT id FROM orders"}).run("explore", *options)
    assert run.code == 2 and cause in run.err
