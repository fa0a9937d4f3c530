"""EXPLAIN under the guard: its own limit, and what a plan may show."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

from sqlpolicy import Guard, GuardedDatabase
from sqlpolicy.policy.guard_limits import LIMITS

SCHEMA = """
CREATE TABLE users (id int, name varchar(9), ssn varchar(9), cost int);
CREATE INDEX by_id_and_ssn ON users (id, ssn);
CREATE TABLE products (id int, name varchar(9));
CREATE TABLE orders (id int, tenant_id int);
CREATE TABLE cards (id int, number varchar(9));
CREATE TABLE staff (id int, salary int);
CREATE VIEW names AS SELECT name FROM users;
CREATE VIEW vetted AS SELECT name FROM users WHERE ssn > '1';
CREATE VIEW nested AS SELECT name FROM vetted;
CREATE VIEW sold AS SELECT id FROM orders;
"""
POSTGRES_ONLY = """
CREATE TABLE secured (id int); ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE FUNCTION order_ids() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM secured';
"""
ROLES = """
roles:
  plain:
    grants: {users: {select: [id, name]}, products: [all], names: [select], vetted: [select], nested: [select]}
  app:
    inherits: [plain]
    grants: {orders: [select], sold: [select], cards: {select: [id]}, staff: {aggregate: [salary]}}
    rows: {orders: "tenant_id = :tenant"}
    masks: {cards: {number: "'*'"}}
  all:
    grants: {"*": [select]}
"""
CONTEXT = {"tenant": 7}
DIALECTS = ["postgres", "mysql", "mariadb", "sqlite", "duckdb", "snowflake", "redshift", "databricks"]


def guard_of(repo, lifted, dialect="postgres", role="app"):
    schema = SCHEMA + POSTGRES_ONLY if dialect == "postgres" else SCHEMA
    if dialect in ("snowflake", "redshift", "databricks"):
        schema = "\n".join(line for line in schema.splitlines() if "INDEX" not in line)
    return Guard(repo.policy(f"dialect: {dialect}\nguard: {{allow: [{lifted}], max_rows: 50}}{ROLES}", schema), role)


def messages(guard, sql):
    return [finding.message for finding in guard.check(sql, context=CONTEXT).findings]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_limit_covers_a_plan_of_an_allowed_query_and_no_more(repo, dialect):
    plan = "EXPLAIN SELECT name FROM users"
    assert messages(guard_of(repo, "", dialect), plan) == [LIMITS["explain"]]
    commands = guard_of(repo, "commands", dialect)
    assert messages(commands, plan) == messages(commands, "EXPLAIN ANALYZE SELECT name FROM users") == []
    guard = guard_of(repo, "explain", dialect)
    assert guard.check(plan).sql == guard.confine(plan, context=CONTEXT).sql == plan
    assert messages(guard, "EXPLAIN ANALYZE SELECT name FROM users") == [LIMITS["commands"]]
    assert "without ANALYZE" in guard.check("EXPLAIN ANALYZE SELECT name FROM users").feedback
    assert messages(guard, "EXPLAIN DELETE FROM products") == [LIMITS["writes"]]
    assert [finding.rule for finding in guard.check("EXPLAIN SELECT ssn FROM users").findings] == ["column-denied"]


@pytest.mark.parametrize("dialect", ["postgres", "mariadb", "sqlite", "duckdb"])
def test_no_plan_tells_of_rows_values_or_columns_that_are_hidden(repo, dialect):
    guard = guard_of(repo, "explain", dialect)
    for query in (
        "SELECT id FROM orders WHERE tenant_id = 7",
        "SELECT id FROM products WHERE id IN (SELECT id FROM sold)",
        "SELECT id FROM cards",
        "SELECT id FROM cards WHERE number = '1'",
        "SELECT sum(salary) FROM staff",
        "SELECT name FROM vetted",
        "SELECT name FROM nested",
    ):
        assert guard.confine(query, context=CONTEXT).allowed, query
        for judge in (guard.check, guard.confine):
            verdict = judge(f"EXPLAIN {query}", context=CONTEXT)
            assert not verdict.allowed and verdict.feedback and "ssn" not in verdict.feedback
    assert "without EXPLAIN" in guard.confine("EXPLAIN SELECT id FROM orders", context=CONTEXT).feedback
    # MariaDB asks for SHOW VIEW, which a policy cannot grant.
    assert guard.check("EXPLAIN SELECT name FROM names").allowed == (dialect != "mariadb")


@pytest.mark.parametrize(
    ("sql", "is_allowed"),
    [
        ("EXPLAIN (VERBOSE, COSTS off, FORMAT yaml) TABLE products", True),
        ("EXPLAIN (ANALYZE 0) TABLE products", True),
        ("EXPLAIN VERBOSE SELECT id FROM users", False),
        ("EXPLAIN VERBOSE TABLE names", False),
        ("EXPLAIN (SETTINGS) TABLE products", False),
        ("EXPLAIN ANALYSE TABLE products", False),
        ("EXPLAIN (ANALYZE false, ANALYZE 'ON') TABLE products", False),
        ("EXPLAIN CREATE TEMP TABLE t AS TABLE products", False),
        ("EXPLAIN SELECT 1 INTO TEMP t UNION SELECT 2", False),
        ("EXPLAIN DECLARE c CURSOR FOR TABLE products", False),
        ("EXPLAIN SELECT pg_sleep(1)", False),
    ],
)
def test_the_options_of_postgres(repo, sql, is_allowed):
    assert guard_of(repo, "explain").check(sql).allowed == is_allowed


@pytest.mark.parametrize("query", ["TABLE secured", "SELECT * FROM order_ids()"])
def test_no_plan_shows_the_servers_own_row_security(repo, query):
    guard = guard_of(repo, "explain", role="all")
    assert guard.check(query).allowed and not guard.check(f"EXPLAIN {query}").allowed


@pytest.mark.parametrize("dialect", ["postgres", "duckdb"])
def test_no_plan_shows_how_a_column_is_generated_from_a_hidden_one(repo, dialect):
    schema = """CREATE TABLE users (
        id int, ssn text, last4 text GENERATED ALWAYS AS (right(ssn, 4)) VIRTUAL,
        next int GENERATED ALWAYS AS (id + 1) VIRTUAL
    )"""
    roles = "roles: {app: {grants: {users: {select: [id, last4, next]}}}}"
    guard = Guard(repo.policy(f"dialect: {dialect}\nguard: {{allow: [explain]}}\n{roles}", schema), "app")
    assert guard.check("SELECT id FROM users WHERE last4 = '1'").allowed
    assert "without EXPLAIN" in guard.check("EXPLAIN SELECT id FROM users WHERE last4 = '1'").feedback
    assert guard.check("EXPLAIN SELECT id FROM users WHERE next = 1").allowed


@pytest.mark.parametrize("function", ["in_the_schema", "not_in_the_schema"])
def test_no_plan_shows_the_body_of_a_declared_function(repo, function):
    schema = (
        f"{SCHEMA} CREATE FUNCTION in_the_schema() RETURNS text STABLE LANGUAGE sql AS 'SELECT max(ssn) FROM users';"
    )
    guard = Guard(repo.policy(f"functions: [{function}]\nguard: {{allow: [explain]}}{ROLES}", schema), "plain")
    assert guard.check(f"SELECT {function}()").allowed
    assert "without EXPLAIN" in guard.check(f"EXPLAIN SELECT {function}()").feedback


def test_lifting_commands_allows_any_plan_in_check_and_none_on_a_database(repo):
    assert guard_of(repo, "commands").check("EXPLAIN VERBOSE TABLE vetted").allowed
    assert not guard_of(repo, "commands").confine("EXPLAIN TABLE orders", context=CONTEXT).allowed
    sqlite3.connect("shop.db").close()
    assert (
        GuardedDatabase(guard_of(repo, "commands", "sqlite", "plain"), "shop.db").run("EXPLAIN SELECT 1").rows is None
    )


def plan_on(repo, dialect, address, explain="EXPLAIN"):
    database = GuardedDatabase(guard_of(repo, "explain", dialect), address)
    result = database.run(f"{explain} SELECT id FROM users WHERE id = 1", context=CONTEXT)
    assert "users" in str(result.rows) and "ssn" not in str(result.rows), result
    return str(result.rows)


def test_postgres_gives_the_plan_without_the_name_of_a_hidden_index(repo, server):
    with server.database() as admin:
        admin.execute(f"{SCHEMA} ALTER DATABASE {admin.info.dbname} SET enable_seqscan = off")
        address = f"postgresql://postgres@/{admin.info.dbname}?host={server.folder}"
        plan = plan_on(repo, "postgres", address)
        assert "***" in plan and "(cost=" in plan
        assert '"Index Name": "***"' in plan_on(repo, "postgres", address, "EXPLAIN (FORMAT json)")


def test_a_plan_does_not_confirm_a_guess_at_a_name_elsewhere(repo, server):
    with server.database() as admin:
        admin.execute(SCHEMA)
        address = f"postgresql://postgres@/{admin.info.dbname}?host={server.folder}"
        database = GuardedDatabase(guard_of(repo, "explain", role="plain"), address)
        guesses = "'sta' || 'ff', 'stu' || 'ff', 'tenant' || '_id', 'by_id' || '_and_ssn'"
        plan = database.run(f"EXPLAIN SELECT id FROM products WHERE name IN ({guesses})").rows
        assert "{staff,stuff,tenant_id,by_id_and_ssn}" in str(plan)


def test_sqlite_does_not_name_the_hidden_column_that_an_index_starts_with(repo):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(SCHEMA.replace("(id, ssn)", "(ssn, id)"))
        connection.executemany("INSERT INTO users (id, ssn) VALUES (?, 'x')", [(number,) for number in range(100)])
        connection.executescript("ANALYZE")
    assert "ANY(***)" in plan_on(repo, "sqlite", "shop.db", "EXPLAIN QUERY PLAN")


def test_mariadb_does_so_too(repo, mariadb):
    more = "ALTER TABLE users ADD INDEX (ssn, id); INSERT INTO users (id) VALUES (1), (2);"
    with mariadb.with_schema(f"CREATE DATABASE shop; USE shop; {SCHEMA} {more}"):
        for explain in ("EXPLAIN", "DESCRIBE FORMAT=JSON"):
            assert "***" in plan_on(
                repo, "mariadb", f"mysql://root@localhost/shop?unix_socket={mariadb.socket}", explain
            )


def test_sqlite_and_duckdb_give_the_plan(repo):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(SCHEMA)
    assert "COVERING INDEX ***" in plan_on(repo, "sqlite", "shop.db", "EXPLAIN QUERY PLAN")
    with duckdb.connect("shop.duckdb") as connection:
        connection.execute(f"{SCHEMA} INSERT INTO users (id) VALUES (1), (2)")
    for explain in ("EXPLAIN", "EXPLAIN (FORMAT json)"):
        plan_on(repo, "duckdb", "shop.duckdb", explain)
    for options in ("(ANALYZE)", "(FORMAT json, ANALYZE)", "ANALYZE (FORMAT json)"):
        assert not guard_of(repo, "explain", "duckdb").check(f"EXPLAIN {options} SELECT id FROM users").allowed
