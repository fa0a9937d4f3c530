"""Tests how DDL is read in the dialects other than PostgreSQL."""

import sqlite3

import duckdb
import pytest

from sqlpolicy import PolicyError
from testkit.dialects import build_policy, rules
from testkit.engines import catalog_columns

READS_EVERYTHING = {"r": {"grants": {"*": ["select"]}}}

SQLITE = """
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "a b" ([key] INTEGER PRIMARY KEY AUTOINCREMENT, 'x', `y` TEXT DEFAULT 'a,b;' CHECK (y <> ''),
    z AS (x + 1), CONSTRAINT c UNIQUE (x, y), FOREIGN KEY (x) REFERENCES t (a) ON DELETE SET NULL);
CREATE TABLE t (a, b, c, PRIMARY KEY (a, b)) WITHOUT ROWID;
INSERT INTO t VALUES (1, X'00', 'it''s');
CREATE VIEW early AS SELECT * FROM late;
CREATE VIEW late AS SELECT * FROM t;
CREATE TRIGGER g AFTER INSERT ON t BEGIN UPDATE t SET a = CASE WHEN 1 THEN 2 END; DELETE FROM t; END;
ALTER TABLE t ADD tag; ALTER TABLE t ADD COLUMN d INT; ALTER TABLE t RENAME c TO e; ALTER TABLE t DROP COLUMN d;
CREATE TABLE new_u AS SELECT a, b AS n FROM t; ALTER TABLE new_u RENAME TO u;
CREATE UNIQUE INDEX i ON u (lower(n)) WHERE a > 0;
CREATE TEMP TABLE gone (a); DROP TABLE IF EXISTS nothing_;
COMMIT;
"""
DUCKDB = """
CREATE SCHEMA hr; CREATE SEQUENCE s; CREATE TYPE mood AS ENUM ('a', 'b');
CREATE TABLE t (id INT DEFAULT nextval('s'), "A b" STRUCT(x INT, y INT[]), m MAP(INT, TEXT), d DECIMAL(9, 2),
  g AS (id + 1));
CREATE OR REPLACE TABLE u (p, q) AS SELECT id, d, m FROM t;
CREATE VIEW v AS FROM u SELECT * EXCLUDE (q);
CREATE TABLE twice AS SELECT 1 a, 2 a, 3 a_1;
ALTER TABLE u ADD COLUMN IF NOT EXISTS z INT; ALTER TABLE u RENAME COLUMN m TO n; ALTER TABLE u ALTER z TYPE TEXT;
USE hr; CREATE TABLE people (id INT); USE main; COMMENT ON TABLE t IS 'a;b'; CREATE TABLE w AS FROM hr.people;
"""


def test_sqlite_has_the_same_tables():
    connection = sqlite3.connect(":memory:")
    connection.executescript(SQLITE)
    names = connection.execute(
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"
    )
    real = {
        name: [column[0] for column in connection.execute(f'SELECT * FROM "{name}"').description]
        for (name,) in names.fetchall()
    }
    for text in (SQLITE, "\n".join(connection.iterdump())):
        assert catalog_columns(build_policy("sqlite", text, READS_EVERYTHING), "main") == real


def test_duckdb_has_the_same_tables():
    connection = duckdb.connect()
    connection.execute(DUCKDB)
    names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
    real = {name: [column[0].lower() for column in connection.execute(f"FROM {name}").description] for name in names}
    assert catalog_columns(build_policy("duckdb", DUCKDB, READS_EVERYTHING), "main") == real


WAREHOUSES = {
    "snowflake": (
        """create or replace database SHOP; create or replace schema SHOP.SALES;

        create or replace transient TABLE SHOP.SALES.USERS cluster by (id)
          (ID NUMBER(38,0) NOT NULL autoincrement start 1,
          name VARCHAR(9) COMMENT 'it\\'s', ssn VARCHAR WITH MASKING POLICY p, primary key (ID)) COMMENT = 'x';
        create stage s url = 's3://x'; create procedure p() returns int language sql as $$ begin return 1; end $$;
        alter table sales.users add column a int, b int; alter table sales.users drop column a, b;
        create secure view sales.v (n comment 'c') as select name from users; grant select on sales.v to role x;""",
        "shop.sales",
    ),
    "bigquery": (
        """CREATE SCHEMA IF NOT EXISTS `my-project.Sales` OPTIONS (location = 'EU');
        CREATE TABLE my-project.Sales.users (id INT64 NOT NULL OPTIONS (description = "a,b"), name STRUCT<a INT64,
          b ARRAY<STRING>>,
          PRIMARY KEY (id) NOT ENFORCED) PARTITION BY DATE(_PARTITIONTIME) CLUSTER BY id OPTIONS (labels = [("a",
            "b")]);
        ALTER TABLE Sales.users ADD COLUMN ssn STRING; ALTER TABLE Sales.users SET OPTIONS (description = 'x');

        CREATE VIEW `my-project`.Sales.v OPTIONS (description = 'x')
          AS SELECT name AS n FROM `my-project.Sales.users`;""",
        "`my-project`.Sales",
    ),
    "redshift": (
        """CREATE SCHEMA sales; CREATE TABLE shop.sales.users (id BIGINT IDENTITY(0, 1) ENCODE az64,
          name VARCHAR(MAX) DISTKEY,
          ssn SUPER) DISTSTYLE KEY COMPOUND SORTKEY (id, name); ALTER TABLE sales.users OWNER TO x;
        CREATE VIEW sales.v AS SELECT name AS n FROM sales.users WITH NO SCHEMA BINDING;""",
        "shop.sales",
    ),
    "databricks": (
        """CREATE CATALOG shop; USE CATALOG shop; CREATE DATABASE sales; USE sales;
        CREATE TABLE users (id BIGINT GENERATED ALWAYS AS IDENTITY, name MAP<STRING, STRUCT<a: INT,
          b: INT>> COMMENT 'x')
          USING DELTA PARTITIONED BY (ssn STRING) LOCATION 's3://x' TBLPROPERTIES ('a' = 'b');
        ALTER TABLE users ADD COLUMNS (a INT AFTER id, b INT); ALTER TABLE users DROP COLUMNS (a, b);
        CREATE OR REPLACE VIEW v COMMENT 'x' AS SELECT name n FROM users;""",
        "shop.sales",
    ),
    "tsql": (
        """USE [shop]\nGO\nSET ANSI_NULLS ON\nGO\nCREATE SCHEMA sales\nGO
        IF NOT EXISTS (SELECT * FROM sys.objects WHERE name = 'users') BEGIN
        CREATE TABLE [sales].[users] ([id] [int] IDENTITY(1,1) NOT NULL, [old] [nvarchar](max) NULL,
          CONSTRAINT [pk] PRIMARY KEY CLUSTERED ([id] ASC) WITH (PAD_INDEX = OFF) ON [PRIMARY], INDEX i (id),)
            ON [PRIMARY] END
        ALTER TABLE sales.users WITH CHECK ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES sales.users (id)
          ON DELETE SET NULL
        ALTER TABLE sales.users ADD ssn char(9), a int CONSTRAINT d DEFAULT 0 ALTER TABLE sales.users DROP COLUMN a
        ALTER TABLE sales.users ADD DEFAULT (0) FOR id
        EXEC sp_rename 'sales.users.old', 'name', 'COLUMN'\ngo
        CREATE PROCEDURE p AS BEGIN SELECT 1; DROP TABLE sales.users; END\nGO
        CREATE OR ALTER VIEW sales.v WITH SCHEMABINDING AS SELECT n = name FROM sales.users\nGO""",
        "shop.sales",
    ),
}


@pytest.mark.parametrize("dialect", WAREHOUSES)
def test_warehouse_ddl_and_three_part_names(dialect):
    text, home = WAREHOUSES[dialect]
    roles = {"r": {"grants": {f"{home}.*": ["select"]}, "deny": {f"{home}.users": {"select": ["ssn"]}}}}
    policy = build_policy(dialect, text, roles)
    schema = home.partition(".")[2]
    assert policy.check(f"SELECT id, name, n FROM {home}.users, {schema}.v", "r").findings == []
    (finding,) = policy.check(f"SELECT * FROM {schema}.users", "r").findings
    assert [column.lower() for column in finding.columns] == ["ssn"]
    assert rules(policy.check(f"SELECT a FROM {schema}.users", "r")) == ["unknown-column"]
    assert rules(policy.check(f"SELECT id FROM other.{schema}.users", "r")) == ["unknown-table"]


def test_snowflake_moves_into_a_new_schema():
    text = "create schema marts; create table users (id int); create schema raw; create table users (id int, ssn int)"
    policy = build_policy("snowflake", text, {"r": {"grants": {"marts.*": ["select"]}}}, search_path=["marts"])
    assert policy.check("SELECT * FROM users", "r").allowed
    assert rules(policy.check("SELECT ssn FROM raw.users", "r")) == ["table-denied"]


def test_views_and_listed_tables():
    text = "CREATE VIEW file AS SELECT a FROM 'a.csv'; CREATE VIEW v AS FROM t"
    assert not build_policy("duckdb", text, READS_EVERYTHING).check("FROM file", "r").allowed
    assert (
        build_policy("duckdb", text, READS_EVERYTHING, tables={"file": ["a"], "t": ["b"]})
        .check("SELECT a, b FROM file, v", "r")
        .allowed
    )


def test_two_databases_are_told_apart():
    text = "CREATE TABLE a.public.t (x int); CREATE TABLE b.public.t (x int); CREATE TABLE a.public.only (x int)"
    roles = {"r": {"grants": {"a.public.*": ["select"]}}}
    without_database = build_policy("snowflake", text, roles)
    with_database = build_policy("snowflake", text, roles, database="b")
    clauses = ["FROM a.public.t", "FROM b.public.t", "FROM t", "FROM only"]
    assert [rules(without_database.check(f"SELECT x {clause}", "r"))[0] for clause in clauses] == [
        "allowed",
        "table-denied",
        "unanalyzable",
        "allowed",
    ]
    assert [rules(with_database.check(f"SELECT x {clause}", "r"))[0] for clause in clauses] == [
        "allowed",
        "table-denied",
        "table-denied",
        "unknown-table",
    ]
    assert with_database.check("USE DATABASE a; SELECT 1 FROM t, public.only", "r").allowed


@pytest.mark.parametrize(
    ("dialect", "schema", "sql", "expected"),
    [
        ("mysql", "CREATE VIEW v AS SELECT ssn FROM t", "SELECT * FROM v", "allowed"),
        ("mysql", "CREATE SQL SECURITY INVOKER VIEW v AS SELECT ssn FROM t", "SELECT * FROM v", "column-denied"),
        ("mysql", "CREATE VIEW v AS SELECT nope FROM t", "SELECT * FROM v", "unknown-column"),
        ("mysql", "CREATE FUNCTION f() RETURNS int RETURN 1", "SELECT F()", "function-denied"),
        (
            "mysql",
            "DELIMITER $$\nCREATE PROCEDURE p() BEGIN SELECT 1; END$$\nDELIMITER ;\nCREATE TABLE u (a int)",
            "SELECT a FROM u",
            "allowed",
        ),
        ("mariadb", "CREATE SEQUENCE s", "SELECT NEXT VALUE FOR s", "sequence-denied"),
        ("snowflake", "CREATE SEQUENCE s", "SELECT s.nextval", "sequence-denied"),
        ("duckdb", "CREATE MACRO m(x) AS x + (SELECT max(id) FROM t)", "SELECT m(1), id.m() FROM t", "allowed"),
        ("duckdb", "CREATE MACRO m() AS TABLE SELECT ssn FROM t", "FROM m()", "column-denied"),
        ("duckdb", "CREATE MACRO lower(x) AS (SELECT max(ssn) FROM t)", "SELECT lower('a')", "column-denied"),
        ("duckdb", "CREATE MACRO m(x) AS TABLE FROM query_table(x)", "FROM m('t')", "unanalyzable"),
        (
            "duckdb",
            "",
            "CREATE TEMP TABLE t (ssn int); CREATE TEMP VIEW v AS FROM t; DROP TABLE t; FROM v",
            "column-denied",
        ),
        ("sqlite", "", "BEGIN; CREATE TEMP TABLE t (ssn); ROLLBACK; SELECT ssn FROM t", "unanalyzable"),
        (
            "sqlite",
            "DROP TABLE t; CREATE TABLE t (id, ssn INTEGER PRIMARY KEY)",
            "SELECT rowid FROM t",
            "column-denied",
        ),
        (
            "sqlite",
            "DROP TABLE t; CREATE VIRTUAL TABLE t USING fts5(id, ssn)",
            "SELECT id FROM t WHERE \"t\" MATCH 'a'",
            "column-denied",
        ),
        (
            "mysql",
            "CREATE TABLE hr.x (a int)",
            "CREATE TEMPORARY TABLE hr.t (ssn int); SELECT ssn FROM t",
            "column-denied",
        ),
        ("mariadb", "ALTER TABLE t ADD t int", "DELETE FROM t RETURNING t.*", "column-denied table-denied"),
        (
            "sqlite",
            "DROP TABLE t; CREATE TABLE t (a, ssn INTEGER, PRIMARY KEY ((ssn)))",
            "SELECT oid FROM t",
            "column-denied",
        ),
        ("tsql", "", "IF 1 = 0 USE tempdb SELECT id FROM t", "unanalyzable"),
    ],
)
def test_views_routines_and_temporary_tables(dialect, schema, sql, expected):
    roles = {"r": {"grants": {"*": ["select"]}, "deny": {"t": {"select": ["ssn"]}}}}
    assert (
        rules(build_policy(dialect, f"CREATE TABLE t (id int, ssn int);\n{schema}", roles).check(sql, "r"))
        == expected.split()
    )


@pytest.mark.parametrize(
    ("schema", "more", "message"),
    [
        ("CREAT TABLE t (a int)", {}, 'schema.sql:1:1: syntax error at or near "CREAT"'),
        ("CREATE TABLE t (a int);\nALTER TABLE t DROP COLUMN b", {}, "schema.sql:2:27: table t has no column b"),
        ("CREATE TABLE t (a int);\nCREATE TABLE t (b int)", {}, "schema.sql:2:14: table t already exists"),
        ("CREATE TABLE t (a int)\nCREATE TABLE u (a int)", {}, 'schema.sql:2:1: syntax error at or near "CREATE"'),
        ("CREATE TABLE t (a int", {}, "schema.sql:1:1: syntax error at the end"),
        ("CREATE TABLE t (a int)", {"server_version": 15}, "server_version is only for the dialect postgres"),
    ],
)
def test_a_bad_schema_is_an_error(schema, more, message):
    with pytest.raises(PolicyError) as caught:
        build_policy("mysql", schema, READS_EVERYTHING, **more)
    assert message in str(caught.value)
