"""Queries run as the login only if it sees the same rows as the role would."""

import pytest

from sqlpolicy import Guard, GuardedDatabase
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard import cautions
from sqlpolicy.guard.execution import Bounds, database_at

SCHEMA = """
    CREATE ROLE login LOGIN; CREATE TABLE t (a int, owner text); INSERT INTO t VALUES (1, 'x'), (2, 'login');
    GRANT SELECT ON t TO PUBLIC; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY first ON t USING (a = 1);
"""


@pytest.fixture
def connect(server):
    """Change the database, and open it as `login` for the roles."""
    with server.database() as admin:
        admin.execute(SCHEMA)

        def open_database(change, roles=("app",)):
            admin.execute(change)
            return database_at(f"postgresql://login:€@/{admin.info.dbname}?host={server.folder}", ["public"], roles)

        yield open_database


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ALTER ROLE login SUPERUSER", "it is a superuser"),
        ("ALTER ROLE login BYPASSRLS; CREATE ROLE app", "it has BYPASSRLS"),
        ("CREATE ROLE owners ROLE login; ALTER TABLE t OWNER TO owners", "it owns t"),
        ("CREATE ROLE staff ROLE login; CREATE POLICY p ON t TO staff USING (true)", "applies only to the login"),
        ("CREATE ROLE app; CREATE POLICY p ON t AS RESTRICTIVE TO app USING (false)", "does not apply to the login"),
        ("CREATE POLICY p ON t USING (owner = current_user)", "depends on the current user"),
        (
            "CREATE FUNCTION me() RETURNS text RETURN current_role; CREATE POLICY p ON t USING (owner = me())",
            "depends on the current user",
        ),
    ],
)
def test_a_login_that_sees_more_is_refused(connect, change, cause):
    with pytest.raises(SqlPolicyError, match=cause):
        connect(change)


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ("ALTER ROLE login SUPERUSER; CREATE ROLE app; CREATE POLICY p ON t TO login USING (true)", 1),
        ("ALTER ROLE login SUPERUSER; ALTER TABLE t DISABLE ROW LEVEL SECURITY", 2),
        ("ALTER TABLE t OWNER TO login; ALTER TABLE t FORCE ROW LEVEL SECURITY", 1),
        ("CREATE POLICY p ON t FOR UPDATE TO login USING (true)", 1),
        ("ALTER ROLE login BYPASSRLS; CREATE ROLE app BYPASSRLS", 2),
        ("CREATE POLICY same ON t TO login USING (a = 1)", 1),
    ],
)
def test_a_login_that_sees_the_same_rows_is_accepted(connect, change, count):
    assert connect(change).run("SELECT count(*) FROM t", Bounds()).rows == [(count,)]


def test_several_roles_run_as_the_login(connect):
    with pytest.raises(SqlPolicyError, match="name one role"):
        connect("ALTER ROLE login SUPERUSER; CREATE ROLE app; CREATE ROLE other", ("app", "other"))


def test_the_login_is_checked_before_each_query(connect):
    database = connect("SELECT")
    connect("ALTER ROLE login BYPASSRLS", ("login",))
    with pytest.raises(SqlPolicyError, match="BYPASSRLS"):
        database.run("SELECT * FROM t", Bounds())


CUSTOMERS = """
    CREATE TABLE customers (tenant_id int, name text, email text); CREATE TABLE notes (tenant_id int);
    CREATE FUNCTION emails() RETURNS SETOF text LANGUAGE sql AS 'SELECT email FROM customers';
"""
POLICY = """
functions: [emails]
context: {tenant_id: "current_setting('app.tenant_id')::int"}
roles:
  billing:
    grants: {customers: [select], notes: [select]}
    rows: {customers: tenant_id = :tenant_id, notes: tenant_id = :tenant_id}
  helpdesk:
    grants: {customers: [select]}
    rows: {customers: tenant_id = :tenant_id AND name <> 'vip'}
    masks: {customers: {email: "left(email, 1)"}}
  auditor:
    grants: {customers: [select]}
"""
EMAILS = "SELECT email FROM customers ORDER BY 1"
ROLES = "billing, helpdesk, auditor"


@pytest.fixture
def exported(server, repo):
    """Apply `export` and a change, and open the database as `login` for the roles."""
    with server.database() as admin:

        def open_database(change, roles, more_schema="", policy=POLICY, later_policy=None):
            repo.policy(policy, CUSTOMERS + more_schema)
            admin.execute(CUSTOMERS + more_schema + repo.run("export").out)
            admin.execute("INSERT INTO customers VALUES (1, 'a', 'a@x'), (1, 'vip', 'v@x'), (2, 'b', 'b@x')")
            admin.execute(f"CREATE ROLE login LOGIN; GRANT SELECT ON customers, notes TO login; {change}")
            address = f"postgresql://login@/{admin.info.dbname}?host={server.folder}"
            return GuardedDatabase(Guard(repo.policy(later_policy or policy, CUSTOMERS + more_schema), roles), address)

        yield open_database


OWN_POLICY = "ALTER TABLE customers ENABLE ROW LEVEL SECURITY; CREATE POLICY named ON customers USING (name <> '');"


@pytest.mark.parametrize(
    ("change", "roles", "more_schema", "rows"),
    [
        (f"GRANT {ROLES} TO login", ["helpdesk"], "", [("a",)]),
        (f"GRANT {ROLES} TO login", ["helpdesk", "billing"], "", [("a@x",), ("v@x",)]),
        (f"ALTER ROLE login NOINHERIT; GRANT {ROLES} TO login", ["helpdesk"], OWN_POLICY, [("a",)]),
    ],
)
def test_one_login_serves_the_roles_of_an_export(exported, change, roles, more_schema, rows):
    assert exported(change, roles, more_schema).run(EMAILS, context={"tenant_id": 1}).rows == rows


@pytest.mark.parametrize(
    ("change", "more_schema", "cause"),
    [
        (f"ALTER ROLE login NOINHERIT; GRANT {ROLES} TO login", "", "miss rows.*must have INHERIT"),
        ("", "", "miss rows.*grant the role to the login"),
        ("DROP OWNED BY helpdesk; DROP ROLE helpdesk", "", "miss rows: no row policy on customers"),
        (f"GRANT {ROLES} TO login", OWN_POLICY, "miss rows.*NOINHERIT"),
        (f"GRANT {ROLES} TO login; ALTER ROLE login BYPASSRLS", "", "would see rows"),
        (f"GRANT {ROLES} TO login; CREATE POLICY own ON customers TO helpdesk USING (false)", "", "would see rows"),
    ],
)
def test_a_login_that_would_get_other_rows_is_an_error_and_is_named_at_the_start(exported, change, more_schema, cause):
    database = exported(change, ["helpdesk"], more_schema)
    with pytest.raises(SqlPolicyError, match=cause) as error:
        database.run(EMAILS, context={"tenant_id": 1})
    assert str(error.value) in cautions.about_database(database)


def test_an_exported_condition_still_counts_if_the_guards_policy_lacks_it(exported):
    without_rows = POLICY.replace("rows: {customers: tenant_id = :tenant_id AND name <> 'vip'}", "")
    database = exported(f"GRANT {ROLES} TO login", ["helpdesk"], later_policy=without_rows)
    with pytest.raises(SqlPolicyError, match="would see rows"):
        database.run(EMAILS, context={"tenant_id": 1})


def test_a_declared_function_gets_no_other_roles_rows(exported):
    database = exported(f"GRANT {ROLES} TO login", ["helpdesk", "billing"])
    with pytest.raises(SqlPolicyError, match="auditor on customers applies only to the login"):
        database.run("SELECT emails()", context={"tenant_id": 1})


NOTES = "SELECT count(*), (SELECT max(email) FROM customers) FROM notes"
SECURED_NOTES = "INSERT INTO notes VALUES (1), (2); ALTER TABLE notes ENABLE ROW LEVEL SECURITY;"
OPEN_NOTES = POLICY.replace(", notes: tenant_id = :tenant_id", "").replace(
    "grants: {customers: [select]}", "grants: {customers: [select], notes: [select]}"
)
BY_SUBQUERY = "CREATE POLICY own ON notes USING (tenant_id IN (SELECT tenant_id FROM customers));"
BY_FUNCTION = """
    CREATE FUNCTION tenants() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT tenant_id FROM customers';
    CREATE POLICY own ON notes USING (tenant_id IN (SELECT tenants()));
"""


@pytest.mark.parametrize(("change", "more_schema"), [(BY_SUBQUERY, ""), ("", BY_FUNCTION)])
def test_a_row_policy_does_not_read_the_rows_of_the_logins_other_roles(exported, change, more_schema):
    database = exported(f"GRANT {ROLES} TO login; {change}", ["helpdesk"], SECURED_NOTES + more_schema, OPEN_NOTES)
    assert database.run("SELECT * FROM notes", context={"tenant_id": 1}).rows == [(1,)]
    with pytest.raises(SqlPolicyError, match="on customers applies only to the login"):
        database.run(NOTES, context={"tenant_id": 1})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ALTER ROLE helpdesk BYPASSRLS", "only the role bypasses the row security of public.notes"),
        (
            "CREATE POLICY every ON notes USING (true); "
            "CREATE POLICY no ON notes AS RESTRICTIVE TO billing USING (false)",
            "no on notes restricts it and not the role",
        ),
    ],
)
def test_a_query_that_runs_as_the_login_is_not_silently_empty(exported, change, cause):
    database = exported(f"GRANT {ROLES} TO login; {change}", ["helpdesk"], SECURED_NOTES, OPEN_NOTES)
    assert database.run("SELECT * FROM notes", context={"tenant_id": 1}).rows == [(1,), (2,)]
    with pytest.raises(SqlPolicyError, match=cause):
        database.run(NOTES, context={"tenant_id": 1})


def test_a_role_may_bypass_row_security_if_the_login_gets_the_same_rows(exported):
    change = "ALTER ROLE helpdesk BYPASSRLS; CREATE POLICY every ON notes TO login USING (true)"
    database = exported(f"GRANT {ROLES} TO login; {change}", ["helpdesk"], SECURED_NOTES, OPEN_NOTES)
    assert database.run(NOTES, context={"tenant_id": 1}).rows == [(2, "a")]


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("tenant_id IN (SELECT tenant_id FROM customers WHERE name = 'a')", [(1,)]),
        ("EXISTS (SELECT FROM customers c WHERE c.tenant_id = notes.tenant_id AND name LIKE 'a%')", [(1,)]),
        ("NOT EXISTS (SELECT FROM customers c WHERE c.tenant_id = notes.tenant_id AND name = 'b')", None),
        ("tenant_id <> ALL (SELECT tenant_id FROM customers WHERE name = 'b')", None),
        ("(SELECT count(*) FROM customers c WHERE c.tenant_id = notes.tenant_id AND name = 'b') = 0", None),
        ("tenant_id IN (SELECT 1 UNION SELECT 2 EXCEPT SELECT tenant_id FROM customers WHERE name = 'b')", None),
    ],
)
def test_row_security_on_a_conditions_subquery_lets_no_more_rows_through(exported, condition, rows):
    policy = f"""
context: {{tenant_id: "current_setting('app.tenant_id')::int"}}
roles:
  billing: {{grants: {{customers: [select]}}, rows: {{customers: tenant_id = :tenant_id}}}}
  helpdesk: {{grants: {{notes: [select]}}, rows: {{notes: "{condition}"}}}}
  auditor: {{grants: {{notes: [select]}}}}
"""
    database = exported(f"GRANT {ROLES} TO login; INSERT INTO notes VALUES (1), (2)", ["helpdesk"], policy=policy)
    if rows:
        assert database.run("SELECT * FROM notes", context={"tenant_id": 1}).rows == rows
    else:
        with pytest.raises(SqlPolicyError, match="on notes applies only to the login"):
            database.run("SELECT * FROM notes", context={"tenant_id": 1})


@pytest.mark.parametrize(
    ("body", "rows"),
    [
        ("sql STABLE AS 'SELECT EXISTS (SELECT FROM customers WHERE tenant_id = $1 AND name = ''b'')'", None),
        ("plpgsql STABLE AS 'BEGIN PERFORM FROM customers WHERE tenant_id = $1; RETURN FOUND; END'", None),
        ("plpgsql STABLE AS 'BEGIN RETURN $1 = 2; END'", [(1,)]),
    ],
)
def test_row_security_in_a_conditions_function_lets_no_more_rows_through(exported, body, rows):
    policy = """
context: {tenant_id: "current_setting('app.tenant_id')::int"}
roles:
  billing: {grants: {customers: [select]}, rows: {customers: tenant_id = :tenant_id}}
  helpdesk: {grants: {notes: [select]}, rows: {notes: NOT is_blocked(tenant_id)}}
  auditor: {grants: {notes: [select]}}
"""
    function = f"CREATE FUNCTION is_blocked(int) RETURNS boolean LANGUAGE {body};"
    database = exported(f"GRANT {ROLES} TO login; INSERT INTO notes VALUES (1), (2)", ["helpdesk"], function, policy)
    if rows:
        assert database.run("SELECT * FROM notes", context={"tenant_id": 1}).rows == rows
    else:
        with pytest.raises(SqlPolicyError, match="on notes applies only to the login"):
            database.run("SELECT * FROM notes", context={"tenant_id": 1})
