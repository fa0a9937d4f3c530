import json
import pickle

import pytest

from sqlpolicy import Guard, Policy, PolicyError
from sqlpolicy.catalog.objects import Relation

SCHEMA = """
CREATE TABLE orders (id int, tenant_id int, region text, email text);
CREATE TABLE items (id int, order_id int);
CREATE VIEW recent AS SELECT id FROM orders;
"""
FAMILY = "CREATE TABLE old_orders (note text) INHERITS (orders); ALTER TABLE orders ADD tags text[];"
DIALECTS = ["postgres", "mysql", "mariadb", "sqlite", "duckdb", "snowflake", "bigquery", "tsql", "redshift"]
OWN = {"grants": {"orders": ["select"]}, "rows": {"orders": "tenant_id = :tenant"}}


@pytest.fixture
def load(tmp_path):
    def load(roles, schema=SCHEMA, **keys):
        (tmp_path / "schema.sql").write_text(schema)
        document = {"version": 1, "schema": "schema.sql", "roles": roles, **keys}
        (tmp_path / "sqlpolicy.yaml").write_text(json.dumps(document, indent=1))
        return Policy.load(tmp_path / "sqlpolicy.yaml")

    return load


def rules_and_table(policy, roles, name="orders"):
    caller = policy._checker.caller(roles)
    return caller.rows, next(table for table in caller.catalog.all(Relation) if table.name.lower() == name)


def conditions(policy, roles, privilege="SELECT", name="orders"):
    rules, table = rules_and_table(policy, roles, name)
    alternatives = rules and rules.conditions(table.oid, privilege)
    return alternatives and [[condition.text for condition in alternative] for alternative in alternatives]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_names_are_found_by_token(load, dialect):
    text = "tenant_id=:Tenant /* :no */ AND region <> ':no' AND id IN (SELECT order_id FROM items WHERE id = :n) -- :no"
    rules, table = rules_and_table(load({"app": {"rows": {"orders": text}}}, dialect=dialect), "app")
    ((condition,),) = rules.conditions(table.oid, "SELECT")
    assert condition.names == ("Tenant", "n")
    assert condition.render(str.upper) == (
        "tenant_id=TENANT   AND region <> ':no' AND id IN (SELECT order_id FROM items WHERE id = N)"
    )


def test_a_cast_and_a_slice_are_no_names(load):
    text = "tenant_id = :tenant::int AND region = ANY (tags[1:id]) AND region IN (:a,:b) AND tags = ARRAY[:a, 'x']"
    rules, _ = rules_and_table(load({"app": {"rows": {"orders": text}}}, SCHEMA + FAMILY), "app")
    assert rules.names == {"tenant", "a", "b"}


def test_own_conditions_narrow_inherited_ones_and_several_roles_add_up(load):
    policy = load(
        {
            "app": OWN,
            "eu": {"inherits": "app", "rows": {"orders": "region = 'eu'"}},
            "auditor": {"grants": {"orders": ["select"]}},
            "editor": {"grants": {"orders": ["update"]}, "rows": {"orders": "id > 0"}},
            "stranger": {},
            "viewer": {"grants": {"recent": ["select"]}, "rows": {"orders": "id = 1"}},
        }
    )
    assert conditions(policy, "eu") == [["region = 'eu'", "tenant_id = :tenant"]]
    assert conditions(policy, ["app", "eu"]) == [["tenant_id = :tenant"], ["region = 'eu'", "tenant_id = :tenant"]]
    assert conditions(policy, ["app", "auditor"]) is None
    assert conditions(policy, ["app", "stranger"]) == [["tenant_id = :tenant"]]
    assert conditions(policy, ["auditor", "editor"], "UPDATE") == [["id > 0"]]
    assert conditions(policy, ["viewer", "stranger"]) == [["id = 1"]]
    assert policy._checker.caller("auditor").rows is None
    assert conditions(pickle.loads(pickle.dumps(policy)), "app") == [["tenant_id = :tenant"]]


def test_a_child_table_has_its_parents_condition_once(load):
    policy = load({"app": {"rows": {"*orders": "tenant_id = :tenant"}}, "other": OWN}, SCHEMA + FAMILY)
    assert conditions(policy, "app", name="old_orders") == [["tenant_id = :tenant"]]
    assert conditions(policy, "other", name="old_orders") == [["tenant_id = :tenant"]]


@pytest.mark.parametrize("key", [{"rows": {"old_orders": "id = 1"}}, {"masks": {"old_orders": {"email": "'x'"}}}])
def test_a_parent_may_not_open_a_childs_rows(load, key):
    with pytest.raises(PolicyError, match="whose rows include those of old_orders; declare this on orders"):
        load({"app": {"grants": {"orders": ["select"]}, **key}}, SCHEMA + FAMILY)
    assert load({"app": {"grants": {"old_orders": ["select"]}, **key}}, SCHEMA + FAMILY)


def test_a_masked_column_is_not_granted(load):
    masked = {"grants": {"orders": ["select"]}, "masks": {"orders": {"email": "left(email, 1)"}}}
    policy = load(
        {
            "app": masked,
            "child": {"inherits": "app", "grants": {"orders": {"select": ["email"]}}},
            "denied": {"inherits": "app", "deny": {"orders": {"select": ["email"]}}},
            "auditor": {"grants": {"orders": ["select"]}},
        }
    )
    assert policy.check("SELECT id FROM orders", "app")
    (finding,) = policy.check("SELECT email FROM orders", "child").findings
    assert "Guard.confine" in finding.help
    rules, table = rules_and_table(policy, "child")
    assert [mask.text for mask in rules.masks(table.oid).values()] == ["left(email, 1)"]
    assert rules.may_name_masked(table, table.by_name["email"])
    assert not rules_and_table(policy, "denied")[0].may_name_masked(table, table.by_name["email"])
    assert rules_and_table(policy, ["app", "auditor"])[0].masks(table.oid) == {}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"rows": {"orders": "tenantid = :tenant"}}, "tenantid.*did you mean tenant_id"),
        ({"rows": {"orders": "tenant_id = :tenat"}}, "unknown context name :tenat; did you mean tenant"),
        ({"rows": {"orders": "id IN (SELECT 1 FROM nowhere)"}}, "nowhere"),
        ({"rows": {"orders": "id = 1) OR (true"}}, "write one SQL expression"),
        ({"rows": {"orders": "id = 1; DROP TABLE orders"}}, "write one SQL expression"),
        ({"rows": {"orders": "id, true"}}, "write one SQL expression"),
        ({"rows": {"orders": "(id = 1"}}, "lacks a closing"),
        ({"rows": {"orders": "id = $1"}}, "write :name"),
        ({"rows": {"orders": "id = "}}, "syntax error"),
        ({"rows": {"orders": "region = 'eu"}}, "unterminated"),
        ({"rows": {"orders": "id == 1"}}, "no operator =="),
        ({"rows": {"orders": "count(*) > 1"}}, "count is an aggregate"),
        ({"rows": {"orders": "id IN :tenant"}}, "at a :name, which stands for one value"),
        ({"rows": {"orders": ["id = 1"]}}, "must be one SQL expression"),
        ({"masks": {"orders": {"email": "***"}}}, "needs both kinds of quotes"),
        ({"masks": {"orders": {"email": "hidden"}}}, "needs both kinds of quotes"),
        ({"rows": {"orders": "-- nothing"}}, "empty"),
        ({"rows": {"order": "true"}}, "unknown table order; did you mean orders"),
        ({"rows": {"recent": "true"}}, "recent is a view"),
        ({"masks": {"orders": {"mail": "1"}}}, "orders has no column mail; did you mean email"),
        ({"masks": {"orders": {"email": "hide(email)"}}}, "hide"),
    ],
)
def test_a_bad_declaration_is_an_error_with_its_line(load, body, message):
    with pytest.raises(PolicyError, match=rf"sqlpolicy\.yaml:[78]:\d+: .*{message}"):
        load({"app": body}, context={"tenant": None})


@pytest.mark.parametrize(
    ("context", "message"),
    [({"a": "auth.uid()"}, "auth"), ({"a": ":b"}, "may not use :b"), ({"a-b": None}, "cannot be written as :name")],
)
def test_a_bad_context_is_an_error(load, context, message):
    with pytest.raises(PolicyError, match=message):
        load({"app": {}}, context=context)


def test_sqlite_does_not_take_a_misspelt_column_for_a_string(load):
    assert load({"app": {"rows": {"orders": '"tenant_id" <> :tenant'}}}, dialect="sqlite")
    with pytest.raises(PolicyError, match="did you mean tenant_id"):
        load({"app": {"rows": {"orders": '"tenantid" <> :tenant'}}}, dialect="sqlite")


@pytest.mark.parametrize("dialect", ["postgres", "sqlite"])
@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("tenant_id = tenant_id", "compares the column tenant_id with itself"),
        ("tenant_id IN (SELECT tenant_id FROM items WHERE id = :user)", "compares the column tenant_id with itself"),
        ("region = ':region'", "':region' is a string"),
        ("id IN (SELECT id FROM items WHERE order_id = :user) AND region IS NOT NULL", None),
    ],
)
def test_lint_warns_of_a_slip_in_a_condition(repo, dialect, condition, message):
    document = {
        "version": 1,
        "dialect": dialect,
        "schema": "schema.sql",
        "queries": [{"paths": "a.sql", "role": "app"}],
    }
    document["roles"] = {"app": {**OWN, "rows": {"orders": condition}}}
    repo.write({"schema.sql": SCHEMA, "a.sql": "SELECT 1", "sqlpolicy.yaml": json.dumps(document)})
    findings = repo.report()["findings"]
    assert [finding["rule"] for finding in findings] == (["ineffective-policy-line"] if message else [])
    assert all(message in finding["message"] for finding in findings)


@pytest.mark.parametrize("dialect", ["postgres", "sqlite", "mariadb", "duckdb"])
def test_a_column_that_is_generated_from_a_masked_one_is_not_granted(load, dialect):
    stored = "STORED" if dialect == "postgres" else "VIRTUAL"
    schema = f"""
        CREATE TABLE users (id int, Email text, low text GENERATED ALWAYS AS (lower(EMAIL)) {stored},
                            twice int GENERATED ALWAYS AS (id * 2) {stored});
        CREATE VIEW shown AS SELECT low FROM users;
    """
    masked = {"grants": {"*": ["select"]}, "masks": {"users": {"email": "'x'"}}}
    policy = load(
        {"app": masked, "other": {"inherits": "app", "masks": {"users": {"low": "'y'"}}}}, schema, dialect=dialect
    )
    assert policy.check("SELECT twice FROM users", "app")
    (finding,) = policy.check("SELECT low FROM users", "app").findings
    assert "give it a mask too" in finding.help
    for sql in ("SELECT low FROM users", "SELECT low FROM shown"):
        assert not policy.check(sql, "app")
        assert Guard(policy, "app").confine(sql).sql is None
        assert "'y'" in Guard(policy, "other").confine(sql).sql


@pytest.mark.parametrize("spelling", ["", "null", "NULL", "~"])
def test_a_context_name_without_sql_is_not_read_as_the_expression_null(tmp_path, spelling):
    (tmp_path / "schema.sql").write_text(SCHEMA)
    text = f"version: 1\nschema: schema.sql\nroles: {json.dumps({'app': OWN})}\ncontext:\n  tenant: {spelling}\n"
    (tmp_path / "sqlpolicy.yaml").write_text(text)
    policy = Policy.load(tmp_path / "sqlpolicy.yaml")
    assert policy.check("SELECT id FROM orders WHERE tenant_id = $1", "app").allowed
    assert not policy._checker.roles.context
