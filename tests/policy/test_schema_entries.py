"""The keys of an entry of `schema` that choose its files, and `on_error`."""

import pytest

from sqlpolicy import Policy, PolicyError

FILES = {
    "delta/9/a.sql": "CREATE TABLE old (id int);",
    "delta/10/a.sql": "CREATE TABLE t (id int);",
    "delta/10/b.sql.postgres": "ALTER TABLE t ADD b int;",
    "delta/10/c.sql": "ALTER TABLE t RENAME b TO c;",
    "delta/10/d.sqlite.sql": "CREATE VIRTUAL TABLE d USING fts4 (a);",
}


def write_policy(repo, entry):
    repo.write({"sqlpolicy.yaml": f"version: 1\nschema: [{entry}]\nroles: {{app: {{grants: {{t: [select]}}}}}}\n"})


def test_after_suffixes_and_skip_choose_the_files_of_a_folder(repo):
    repo.write(FILES)
    write_policy(repo, '{path: delta, after: 9, suffixes: [.sql.postgres], skip: ["**/*.sqlite.sql"]}')
    policy = Policy.load("sqlpolicy.yaml")
    assert policy.check("SELECT c FROM t", "app").allowed
    assert [finding.rule for finding in policy.check("SELECT id FROM old", "app").findings] == ["unknown-table"]


def test_a_folder_may_have_nothing_after_the_name_yet(repo):
    repo.write(FILES)
    write_policy(repo, "delta/10/a.sql, {path: delta, after: 10}")
    assert Policy.load("sqlpolicy.yaml").check("SELECT id FROM t", "app").allowed


@pytest.mark.parametrize("statement", ["ALTER TABLE missing ADD a int", "CREATE TABEL u"])
def test_on_error_gap_reports_a_failing_statement_and_goes_on(repo, statement):
    repo.write({"a.sql": f"{statement};\nCREATE TABLE t (id int);", "q.sql": "SELECT id FROM t"})
    write_policy(repo, "a.sql")
    with pytest.raises(PolicyError):
        Policy.load("sqlpolicy.yaml")
    write_policy(repo, "{path: a.sql, on_error: gap}")
    assert repo.findings("--role", "app") == ["a.sql:1:1 schema-gap"]


def test_on_error_gap_keeps_the_defaults_before_a_column_that_fails(repo):
    ddl = """
        CREATE TABLE vault (secret text); CREATE FUNCTION secret() RETURNS text RETURN (SELECT secret FROM vault);
        CREATE TABLE t (a text DEFAULT secret(), b int GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME missing.s));
    """
    policy = "version: 1\nschema: [{path: a.sql, on_error: gap}]\nroles: {app: {grants: {t: [insert]}}}\n"
    repo.write({"a.sql": ddl, "sqlpolicy.yaml": policy})
    verdict = Policy.load("sqlpolicy.yaml").check("INSERT INTO t DEFAULT VALUES", "app")
    assert [(finding.rule, finding.object) for finding in verdict.findings] == [("table-denied", "vault")]


@pytest.mark.parametrize("mark", ["$%KEY%$", "%KEY%", "@KEY@"])
def test_on_error_gap_keeps_a_column_whose_type_is_a_mark(repo, mark):
    ddl = f"CREATE TABLE t (\n  id {mark},\n  a text DEFAULT ', b {mark}');"
    repo.write({"a.sql": ddl, "q.sql": "SELECT id, a FROM t"})
    write_policy(repo, "{path: a.sql, on_error: gap}")
    assert repo.findings("--role", "app") == ["a.sql:2:1 schema-gap"]


@pytest.mark.parametrize(("pattern", "is_reported"), [("seed.sql", False), ("s*", False), ("db/seed.sql", True)])
def test_a_skip_that_matches_no_file_is_reported(repo, pattern, is_reported):
    policy = f"version: 1\nschema: [{{path: db, skip: [{pattern}]}}]\nroles: {{app: {{}}}}\n"
    files = {"db/1.sql": "CREATE TABLE t (a int);", "db/seed.sql": "CREATE TABLE u (a int);", "q.sql": "SELECT 1"}
    run = repo.write({"sqlpolicy.yaml": policy + "queries: [{paths: [q.sql], role: app}]", **files}).run("lint")
    assert run.code == 0
    assert ("ineffective-policy-line" in run.out) == is_reported
