"""Chosen statements, confined and run on PostgreSQL, beside the same statements under row security."""

import pickle
from pathlib import Path

import psycopg
import pytest

from testkit.confinement import load_guard

SCHEMA = """
CREATE SCHEMA util;
CREATE TABLE kinds (code text PRIMARY KEY, label text);
CREATE TABLE items (id int PRIMARY KEY, tenant int, kind text, doc json, spot point, ref text, "order" int);
CREATE TABLE people (id int PRIMARY KEY, tenant int, name text, salary numeric, born date, nick text);
CREATE TABLE pairs (a int, b int, tenant int, note text, PRIMARY KEY (a, b));
CREATE TABLE logs (id int, tenant int) PARTITION BY RANGE (id);
CREATE TABLE logs_low PARTITION OF logs FOR VALUES FROM (0) TO (10);
CREATE TABLE util.items (id int, tenant int);
CREATE TABLE journal (id int);
CREATE FUNCTION util.twice(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1';
CREATE FUNCTION kind_of(items) RETURNS text LANGUAGE sql AS 'SELECT $1.kind';
CREATE FUNCTION item_count() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM public.items';
CREATE FUNCTION log_item() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN UPDATE public.items SET kind = ''x''; RETURN NEW; END';
CREATE TRIGGER log_item BEFORE INSERT ON journal FOR EACH ROW EXECUTE FUNCTION log_item();
SET search_path = public, util;
CREATE VIEW doubled AS SELECT twice(id) AS n, public.pairs.note FROM items JOIN public.pairs ON a = id;
RESET search_path;
ALTER FUNCTION util.twice RENAME TO double_it;
CREATE VIEW natural_pairs AS SELECT * FROM pairs NATURAL JOIN logs;
ALTER TABLE pairs ADD COLUMN id int;
ALTER TABLE pairs RENAME note TO remark;
ALTER VIEW natural_pairs RENAME COLUMN a TO first;
CREATE RECURSIVE VIEW counted (n) AS SELECT min(id) FROM items UNION SELECT id FROM items, counted WHERE id = n + 1;
CREATE VIEW numeric_items WITH (security_barrier) AS SELECT id, kind FROM items WHERE kind ~ '^\\d+$';
CREATE VIEW by_key AS SELECT i.id, i.kind, count(*) FROM items i, kinds GROUP BY i.id;
CREATE VIEW with_count AS SELECT item_count();
CREATE MATERIALIZED VIEW stored AS SELECT id FROM items;
CREATE MATERIALIZED VIEW stored_count AS SELECT item_count();
CREATE MATERIALIZED VIEW stored_kinds AS SELECT code FROM kinds;
"""
ROWS = """
INSERT INTO kinds VALUES ('1', 'one'), ('b', 'bee');
INSERT INTO items VALUES (1, 1, '1', '{"a":  1}', '(1,2)', '5', 1), (2, 1, 'b', '[]', NULL, '6', 2),
  (3, 2, 'b', '{}', '(0,0)', 'x', 3), (4, 1, NULL, NULL, '(3,4)', '7', 4);
INSERT INTO people VALUES (1, 1, 'Ann', 10, '1990-01-01', 'a'), (2, 2, 'Bo', 20, '1991-01-01', 'b');
INSERT INTO pairs VALUES (1, 1, 1, 'p', 9), (1, 2, 1, 'q', 9), (3, 1, 2, 'r', 9);
INSERT INTO logs VALUES (1, 1), (2, 2);
INSERT INTO util.items VALUES (1, 1), (2, 2);
"""
CONFINED = ("items", "people", "pairs", "logs", "logs_low", "util.items")
VIEWS = ("doubled", "natural_pairs", "counted", "numeric_items", "by_key")
MASKS = {"name": "left(people.name, 1) || '*'", "salary": "1", "born": "NULL", "nick": "'t' || :tenant"}
ROLE = {
    "grants": {"public.*": ["select", "insert", "update", "delete"], "util.items": ["select"]},
    "rows": {table: "tenant = :tenant" for table in CONFINED if table != "logs_low"},
    "masks": {"people": MASKS},
}
CONTEXT = {"tenant": 1}

SAME_AS_ROW_SECURITY = r"""
SELECT i.id, i.doc, spot[0], (SELECT i.doc ->> 'a'), count(*) FROM items i, kinds GROUP BY i.id
SELECT *, count(*) FROM items GROUP BY id
SELECT i.*, count(*) FROM items i LEFT JOIN kinds k ON code = kind WHERE doc IS NOT NULL GROUP BY DISTINCT i.id
SELECT id AS n, kind FROM items GROUP BY n
SELECT j.kind, count(*) FROM (items JOIN kinds ON code = kind) j GROUP BY j.id
SELECT id, kind, count(*) FROM items JOIN logs USING (id) GROUP BY id
SELECT y, z FROM items AS i (x, y, z) GROUP BY (x)
SELECT a, b, remark FROM pairs GROUP BY b, a
SELECT a, count(remark) FROM pairs GROUP BY a
SELECT id, count(kind), min(ref) FROM items GROUP BY ROLLUP (id)
SELECT id, kind, ref FROM items GROUP BY id, ROLLUP (kind)
SELECT id, ref FROM items GROUP BY (SELECT count(*) FROM logs GROUP BY tenant), id
SELECT ctid, * FROM items
SELECT ctid, public.logs.* FROM logs
SELECT i.ctid, * FROM items i JOIN logs USING (id)
SELECT l.*, l.tableoid = l.tableoid FROM logs l
SELECT kind_of(i), i.kind_of, (i).ref FROM items i
SELECT (array_agg(i ORDER BY id))[1].kind, (SELECT l FROM logs l LIMIT 1).id FROM items i
SELECT l, l IS NULL, to_jsonb(l.*), count(l) OVER () FROM kinds LEFT JOIN logs l (x) ON x::text = code
SELECT l, count(*) FROM logs l GROUP BY l ORDER BY l
SELECT (l).* FROM logs l
SELECT p::text, to_jsonb(public.logs.*) FROM pairs p, logs GROUP BY a, b, logs.*
SELECT to_jsonb(p) FROM people p
SELECT to_jsonb(p) FROM pairs p GROUP BY a, b, ROLLUP (remark)
SELECT items.order, "order" FROM"items"WHERE id > 1
SELECT public.U&"\+000069tems".id, public.U&"!0069tems" UESCAPE '!'.kind FROM items
SELECT U&"i".id FROM U&"!0069tems" UESCAPE '!' U&"!0069" UESCAPE '!'
SELECT 'é', id FROM ONLY(public.items)i TABLESAMPLE SYSTEM ((SELECT 100 * count(*) FROM logs))
SELECT (SELECT count(*) FROM kinds items WHERE public.items.kind = items.code) FROM items
SELECT public.items.*, util.items.id FROM items, util.items
SELECT * FROM (TABLE ONLY util.items) t UNION ALL TABLE logs
SELECT id FROM logs_low
SELECT 1 FROM items NATURAL FULL JOIN kinds
SELECT count(*), 1 AS _row FROM items, (SELECT 2 AS _row) r WHERE _row = 2
SELECT name, salary / 2 > 0, born < now(), nick FROM people
SELECT * FROM doubled
SELECT * FROM natural_pairs
SELECT * FROM counted
SELECT id FROM numeric_items WHERE kind::int = 1
SELECT public.by_key.kind, by_key.count FROM by_key
WITH items AS (SELECT 1), pairs AS (SELECT 2) SELECT d::text FROM doubled d
SELECT code FROM stored_kinds
SELECT id FROM items i WHERE id = 1 FOR UPDATE OF i SKIP LOCKED
SELECT id FROM numeric_items FOR SHARE
SELECT 'a\', N'b\', id FROM items -- \
UPDATE ONLY (items) SET kind = 'z' WHERE ref::int > 5 RETURNING id, kind
UPDATE items SET kind = 'z' RETURNING id
UPDATE items i SET kind = (SELECT max(name) FROM people) FROM logs l WHERE l.id = i.id OR true RETURNING i.id, kind
UPDATE kinds SET label = p.name FROM people p WHERE p.id = 2 RETURNING code
UPDATE people SET nick = name WHERE name = 'A*' AND people.salary = 1 RETURNING id, name
DELETE FROM items WHERE 't' RETURNING items.order
DELETE FROM logs USING items WHERE items.ref::int > 0 RETURNING logs.id
WITH gone AS (DELETE FROM items WHERE id > 1 RETURNING id) SELECT count(*) FROM gone
INSERT INTO kinds SELECT id + 10, ref FROM items RETURNING *
INSERT INTO items (id, tenant) VALUES (8, 1), (9, 1) RETURNING id
INSERT INTO items (id, tenant) VALUES (3, 1) ON CONFLICT DO NOTHING
INSERT INTO items (id, tenant, ref) SELECT id + 10, tenant, ref::int FROM items RETURNING id
UPDATE items SET tenant = 1, kind = 'z' WHERE ref::int > 0 RETURNING id
MERGE INTO kinds USING items ON id = 3 WHEN MATCHED THEN DELETE
""".strip().splitlines()

REFUSED = """
SELECT item_count()
SELECT * FROM with_count
SELECT * FROM stored
SELECT * FROM stored_count
SELECT table_to_xml('items', true, true, '')
SELECT i.ctid, i FROM items i
INSERT INTO journal VALUES (1)
INSERT INTO items (id, tenant) VALUES (9, 2)
INSERT INTO items (id) VALUES (9)
INSERT INTO items (id, tenant) VALUES (8, 1), (9, 2)
WITH a AS (INSERT INTO items (id, tenant) VALUES (8, 1)) INSERT INTO items (id, tenant) VALUES (9, 2)
INSERT INTO items (id, tenant) SELECT 9, id FROM items
INSERT INTO items (id, tenant) VALUES (3, 1) ON CONFLICT (id) DO UPDATE SET kind = 'z'
UPDATE items SET tenant = 2
UPDATE items SET tenant = DEFAULT
UPDATE people SET id = id RETURNING *
UPDATE numeric_items SET kind = 'z'
DELETE FROM items WHERE CURRENT OF c
MERGE INTO items USING kinds ON true WHEN MATCHED THEN DELETE
TRUNCATE items
EXPLAIN ANALYZE SELECT * FROM items
COPY items TO STDOUT
SELECT set_config('search_path', 'util', true); SELECT id FROM items FOR SHARE
""".strip().splitlines()


@pytest.fixture(scope="module")
def guard():
    return load_guard("postgres", SCHEMA, ROLE, allow=["writes", "commands", "session", "multiple_statements"])


@pytest.fixture(scope="module")
def database(server):
    if server.version < 15:
        pytest.skip("the reference needs security_invoker views")
    with server.database() as connection:
        connection.execute(SCHEMA + ROWS)
        connection.execute("CREATE ROLE tenant; GRANT pg_read_all_data, pg_write_all_data TO tenant")
        for table in CONFINED:
            connection.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
            connection.execute(f"CREATE POLICY own ON {table} USING (tenant = 1)")
        for view in VIEWS:
            connection.execute(f"ALTER VIEW {view} SET (security_invoker)")
        yield connection


def answer(database, sql, setup=""):
    """The names, the rows and the command tag. Without a `setup`, the superuser runs it, and sees every row."""
    with database.transaction(force_rollback=True):
        database.execute(setup or "SELECT")
        cursor = database.execute(sql)
        rows = sorted(map(str, cursor.fetchall())) if cursor.description else []
        return [column.name for column in cursor.description or ()], rows, cursor.statusmessage


def with_row_security(database, sql):
    masks = ", ".join(f"{column} = {mask.replace(':tenant', '1')}" for column, mask in MASKS.items())
    return answer(database, sql, f"UPDATE people SET {masks}; SET LOCAL ROLE tenant")


@pytest.mark.parametrize("sql", SAME_AS_ROW_SECURITY)
def test_it_gives_what_row_security_gives(guard, database, sql):
    verdict = guard.confine(sql, context=CONTEXT)
    assert verdict.sql, verdict.findings
    assert answer(database, verdict.sql) == with_row_security(database, sql), verdict.sql


@pytest.mark.parametrize("sql", REFUSED)
def test_what_cannot_be_confined_is_refused(guard, sql):
    verdict = guard.confine(sql, context=CONTEXT)
    assert verdict.sql is None and not verdict.allowed and verdict.findings


def test_a_refusal_tells_only_the_operator_what_is_behind_a_view():
    grants = {"with_count": ["select"], "stored": ["select"], "items": ["select"]}
    guard = load_guard("postgres", SCHEMA, {"grants": grants, "rows": {"items": "tenant = :tenant"}})
    for view in ("with_count", "stored"):
        verdict = guard.confine(f"SELECT * FROM {view}", context=CONTEXT)
        assert "cannot be confined" in verdict.feedback
        assert not any(word in verdict.feedback for word in ("item", "tenant", "view"))
    assert "materialized view stored" in verdict.findings[0].help


def test_each_of_several_statements_is_confined(guard, database):
    text = guard.confine("SELECT 1; /* é */ SELECT id FROM items;; SELECT id FROM logs -- end", context=CONTEXT).sql
    cursor = database.execute(text)
    assert [sorted(cursor.fetchall()) for _ in cursor.results()] == [[(1,)], [(1,), (2,), (4,)], [(1,)]]


def test_a_long_statement_after_a_comment_is_confined(guard, database):
    sql = f"/* {'é' * 3000} */ SELECT count(*) FROM items WHERE id IN ({', '.join(map(str, range(1000)))})"
    assert answer(database, guard.confine(sql, context=CONTEXT).sql)[1] == ["(3,)"]


def test_a_string_ends_at_the_same_place_under_either_setting(guard, database):
    sql = r"SELECT 'a\' AS a, ' AS a, id FROM items --' AS b"
    off = "SET LOCAL standard_conforming_strings = off; SET LOCAL escape_string_warning = off"
    assert len(answer(database, sql, off)[1]) == 4
    assert answer(database, guard.confine(sql, context=CONTEXT).sql, off) == answer(database, sql)


def test_a_view_that_reads_a_changed_whole_row_is_refused():
    schema = "CREATE TABLE t (tenant int); CREATE VIEW v AS SELECT to_json(t) FROM t; ALTER TABLE t ADD a int"
    guard = load_guard("postgres", schema, {"grants": {"v": ["select"]}, "rows": {"t": "tenant = :tenant"}})
    assert "whole row" in guard.confine("SELECT * FROM v", context=CONTEXT).findings[0].help


def test_views_that_double_at_each_level_are_refused_by_size():
    views = "".join(f"CREATE VIEW v{n + 1} AS SELECT * FROM v{n} UNION SELECT * FROM v{n};" for n in range(40))
    role = {"grants": {"v40": ["select"]}, "rows": {"v0": "tenant = :tenant"}}
    guard = load_guard("postgres", f"CREATE TABLE v0 (tenant int); {views}", role)
    assert guard.confine("SELECT * FROM v40", context=CONTEXT).sql is None


@pytest.mark.parametrize("name", ['"my""t"', '"Ärzte"', "t" * 70])
def test_a_column_is_found_behind_its_schema_however_its_table_is_spelled(name):
    role = {"grants": {"*": ["select"]}, "rows": {"*": "tenant = :tenant"}}
    guard = load_guard("postgres", f"CREATE TABLE {name} (tenant int)", role)
    text = guard.confine(f"SELECT public.{name}.tenant FROM {name}", context=CONTEXT).sql
    assert text and not text.startswith("SELECT public.")


def test_a_column_that_is_not_read_is_not_named(guard):
    text = guard.confine("SELECT id FROM people", context=CONTEXT).sql
    assert text == "SELECT id FROM (SELECT id FROM public.people WHERE (tenant = 1) OFFSET 0) AS people"


def test_a_guard_that_has_confined_can_be_pickled(guard):
    text = guard.confine("SELECT * FROM doubled, people", context=CONTEXT).sql
    assert pickle.loads(pickle.dumps(guard)).confine("SELECT * FROM doubled, people", context=CONTEXT).sql == text


def test_an_error_in_a_visible_row_is_still_raised(guard, database):
    with pytest.raises(psycopg.DataError):
        answer(database, guard.confine("SELECT kind::int FROM items", context=CONTEXT).sql)


@pytest.mark.parametrize(
    ("condition", "sql", "written"),
    [
        ("id IN (SELECT id FROM t WHERE team = 1)", "DELETE FROM t", "t.id IN (SELECT id FROM public.t WHERE"),
        ("(t).team = 1", "DELETE FROM t o USING (SELECT 1 AS team) t", "(o).team = 1"),
        ("public.t.team = 1", "DELETE FROM t o", "(o.team = 1)"),
        ("EXISTS (SELECT FROM m WHERE m.id = team)", "DELETE FROM t m", None),
    ],
)
def test_a_condition_in_a_write_reads_the_written_row(condition, sql, written):
    schema = "CREATE TABLE t (id int, team int); CREATE TABLE m (id int)"
    guard = load_guard("postgres", schema, {"grants": {"t": ["delete"]}, "rows": {"t": condition}}, allow=["writes"])
    text = guard.confine(sql).sql
    assert written in text if written else text is None


def test_the_example_in_the_docs_runs(repo):
    page = (Path(__file__).parents[3] / "docs" / "confine.md").read_text(encoding="utf-8")
    blocks = {block.partition("\n")[0]: block.partition("\n")[2] for block in page.split("```")[1::2]}
    Path("sqlpolicy.yaml").write_text(blocks["yaml"], encoding="utf-8")
    names = {}
    exec(blocks["python"], names)
    assert names["verdict"].allowed


def test_each_command_gets_the_conditions_of_the_roles_that_may_run_it():
    reader = {"grants": {"t": ["select"]}, "rows": {"t": "a"}}
    writer = {"grants": {"t": ["select", "update"]}, "rows": {"t": "b"}}
    guard = load_guard("postgres", "CREATE TABLE t (id int, a bool, b bool)", reader, writer, allow=["writes"])
    assert "WHERE ((a) OR (b)) OFFSET 0" in guard.confine("SELECT id FROM t").sql
    assert "WHERE ((a) OR (b)) AND (b) OFFSET 0" in guard.confine("SELECT id FROM t FOR UPDATE").sql
    assert guard.confine("UPDATE t SET id = 1").sql == "UPDATE t SET id = 1 WHERE (t.b)"


def test_the_write_in_the_docs_is_confined_as_they_show():
    page = (Path(__file__).parents[3] / "docs" / "confine.md").read_text(encoding="utf-8")
    sql, _, confined = page.split("```sql\n")[1].splitlines()[:3]
    role = {"grants": {"orders": ["select", "delete"]}, "rows": {"orders": "tenant_id = :tenant_id"}}
    guard = load_guard("postgres", "CREATE TABLE orders (tenant_id int, status text)", role, allow=["writes"])
    assert guard.confine(sql, context={"tenant_id": 7}).sql == confined
