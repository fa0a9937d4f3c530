"""What the operator is told at the start, and what the model is told of a database's error."""

from sqlpolicy import Guard, GuardedDatabase
from sqlpolicy.guard import cautions

SCHEMA = """
CREATE TABLE users (uid int PRIMARY KEY, tenant_id int, email text, type text, "order" int, pay_grade int);
CREATE TABLE notes (tenant_id int, body text);
CREATE TABLE plans (uid int, name text);
CREATE TABLE teams (uid int PRIMARY KEY);
CREATE VIEW inner_notes AS SELECT body FROM notes;
CREATE VIEW shown_notes AS SELECT body FROM inner_notes;
"""
POLICY = """
roles:
  finance:
    grants: {users: {select: [uid, email]}, plans: [select], teams: [select], shown_notes: [select]}
    rows: {users: tenant_id = :tenant, teams: uid = :team}
  support:
    grants: {users: {select: [uid]}}
    rows: {users: tenant_id = :tenant}
  ops:
    grants: {users: {select: [uid]}, plans: [select]}
"""


def test_a_table_with_the_tenants_column_and_no_condition_is_named_also_behind_views(repo):
    policy = repo.policy(POLICY, SCHEMA)
    (caution,) = cautions.about_unconfined_tables(Guard(policy, "finance"))
    assert caution.startswith("every row of notes can be read") and "confined by tenant_id," in caution
    assert list(cautions.about_unconfined_tables(Guard(policy, "support"))) == []


def test_two_roles_that_together_read_more_than_either_are_named(repo):
    policy = repo.policy(POLICY, SCHEMA)
    (caution,) = cautions.about_combined_roles([Guard(policy, role)._caller for role in ("finance", "support", "ops")])
    assert "both finance and ops" in caution and "columns of users in" in caution


def test_a_missing_role_and_a_missing_table_are_named(repo, server):
    guard = Guard(repo.policy(POLICY, SCHEMA), "ops")
    database = GuardedDatabase(guard, f"postgresql://postgres@/postgres?host={server.folder}")
    as_login, missing = cautions.about_database(database)
    assert "has no such role" in as_login and missing == "the database lacks public.plans and public.users"


def test_the_servers_own_words_are_not_taken_for_hidden_names(repo, server):
    with server.database() as admin:
        admin.execute(SCHEMA)
        guard = Guard(repo.policy(POLICY, SCHEMA), "support")
        database = GuardedDatabase(guard, f"postgresql://postgres@/{admin.info.dbname}?host={server.folder}")

        def feedback(sql):
            return database.run(sql, context={"tenant": 1}).feedback

        assert 'syntax for type integer: "x"' in feedback("SELECT uid FROM users WHERE uid = 'x'")
        assert "ORDER BY expressions must" in feedback("SELECT DISTINCT uid FROM users ORDER BY uid + 1")
        admin.execute("ALTER TABLE users RENAME tenant_id TO other")
        assert feedback("SELECT uid FROM users") == "The database could not run the query: undefined column."
