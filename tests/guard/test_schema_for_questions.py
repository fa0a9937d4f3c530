"""The schema for a prompt: the glossary, the choice of tables by meaning, and the marks for rows and masks."""

import pickle
import re
import sys

import pytest

from sqlpolicy import Guard, PolicyError, SqlPolicyError
from testkit.scripted import HttpReply, scripted

SCHEMA = """
CREATE TABLE accounts (id int, email text, region text);
CREATE TABLE invoices (id int, amount int, margin int, tenant_id int);
CREATE TABLE singers (id int, stage_name text);
CREATE TABLE warehouses (id int, city text);
CREATE TABLE payroll (salary int);
"""
ROLES = """
roles:
  app:
    grants: {accounts: [select], invoices: {select: [id, amount]}, singers: [select], warehouses: [select]}
  boss:
    grants: {"*": [select]}
"""
GLOSSARY = """
glossary:
  revenue:
    definition: |
      The sum of the amounts,
      before tax
    synonyms: [turnover, top line]
    uses: [invoices.amount]
  depot: [public.warehouses]
  fiscal year: It starts in April
  headliner: One of the singers who closes a show
"""
ABOUT_HIDDEN = """
  profit: {definition: What is left, uses: [invoices.amount, invoices.margin]}
  wages: [payroll]
  pay: The salary for a month
  margin: [invoices.amount]
"""
MEANINGS = [("singer", "vocalist"), ("warehouse", "storehouse"), ("invoice", "bill"), ("account", "client")]


def embed(texts):
    """A model that knows four meanings. As with real ones, unrelated texts are somewhat alike."""
    return [[1, *(sum(word in text for word in synonyms) for synonyms in MEANINGS)] for text in texts]


def chosen(guard, question, count=1):
    return [line.split()[2] for line in guard.schema(question, tables=count).splitlines() if line.startswith("CREATE")]


@pytest.mark.parametrize(
    ("question", "table"),
    [
        ("What was the top line?", "invoices"),
        ("List the depots", "warehouses"),
        ("Revenue by region and email of account?", "invoices"),
        ("Who are the headliners?", "singers"),
    ],
)
def test_the_glossary_leads_to_tables(repo, question, table):
    assert chosen(Guard(repo.policy(ROLES, SCHEMA), "app"), question) != [table]
    assert chosen(Guard(repo.policy(ROLES + GLOSSARY, SCHEMA), "app"), question) == [table]


def test_the_prompt_has_the_entries_of_its_tables(repo):
    guard = pickle.loads(pickle.dumps(Guard(repo.policy(ROLES + GLOSSARY, SCHEMA), "app")))
    assert guard.schema("Turnover?", tables=1).splitlines()[1:] == [
        "-- revenue, turnover, top line: The sum of the amounts, before tax (see invoices.amount)",
        "-- fiscal year: It starts in April",
        "-- headliner: One of the singers who closes a show",
    ]
    assert "-- depot: (see warehouses)\n" in guard.schema()


@pytest.mark.parametrize(
    ("term", "mentioning", "other"),
    [
        ("list price", "List prices by year", "The price of pens"),
        ("return", "How many returns?", "How many?"),
        ("IT", "Who works in IT?", "Who works in it?"),
        ("cost of goods", "The cost of the goods", "The cost"),
        ("売上", "今月の売上は", "今月の売り場は"),
    ],
)
def test_a_term_is_found_as_a_whole(repo, term, mentioning, other):
    guard = Guard(repo.policy(f"{ROLES}glossary: {{{term}: [warehouses]}}", SCHEMA), "app")
    assert chosen(guard, mentioning) == ["warehouses"] != chosen(guard, other)


def test_names_are_found_in_a_script_without_spaces(repo):
    glossary = "glossary: {手当: 毎月の給与の一部, 得意先: 注文の多い顧客}"
    roles = "roles: {app: {grants: {商品: [select], 顧客: {select: [番号]}}}}"
    schema = "CREATE TABLE 商品 (番号 int); CREATE TABLE 顧客 (番号 int, 給与 int);"
    guard = Guard(repo.policy(f"{glossary}\n{roles}", schema), "app")
    assert "得意先" in guard.schema() and "給与" not in guard.schema()
    assert [chosen(guard, f"今月の{name}の数は")[0].strip('"') for name in ("商品", "顧客")] == ["商品", "顧客"]


def test_a_term_for_many_tables_does_not_crowd_out_the_others(repo):
    policy = repo.policy(ROLES + "glossary: {number: ['*s.id']}", SCHEMA + "CREATE TABLE staff (desk int);")
    assert chosen(Guard(policy, "boss"), "The number of staff?") == ["staff"]


def test_entries_about_hidden_things_change_nothing_for_the_role(repo):
    without = Guard(repo.policy(ROLES + GLOSSARY, SCHEMA), "app")
    more = GLOSSARY.replace("[public.warehouses]", "[public.warehouses, payroll]").replace("line]", "line, margins]")
    policy = repo.policy(ROLES + more + ABOUT_HIDDEN, SCHEMA)
    for question in (None, "profit", "wages", "pay", "margin", "depot"):
        assert Guard(policy, "app").schema(question, tables=1) == without.schema(question, tables=1)
    assert chosen(Guard(policy, "boss"), "wages") == ["payroll"]
    assert "-- profit: What is left (see invoices.amount, invoices.margin)" in Guard(policy, "boss").schema()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("[invoice]", "did you mean invoices"),
        ("[invoices.amont]", r"did you mean invoices\.amount"),
        ("{means: x}", "means"),
        ("[[a]]", "must be a name"),
        ("['\"a']", "quot|name"),
    ],
)
def test_a_wrong_entry_is_an_error_at_its_line(repo, entry, message):
    with pytest.raises(PolicyError, match=rf"(?s)sqlpolicy\.yaml:4:.*({message})"):
        repo.policy(f"glossary:\n  sale: {entry}{ROLES}", SCHEMA)


def test_embeddings_find_a_table_by_a_synonym_and_are_given_no_hidden_name(repo):
    policy = repo.policy(ROLES, SCHEMA)
    sent = []
    guard = Guard(policy, "app", embed=lambda texts: sent.extend(texts) or embed(texts))
    assert sent == []
    for question, table in (("How many vocalists?", "singers"), ("Each storehouse", "warehouses")):
        assert chosen(guard, question) == [table] != chosen(Guard(policy, "app"), question)
    assert sent.count("singers: id, stage name") == 1
    assert [word for word in ("payroll", "salary", "margin", "tenant") if word in " ".join(sent)] == []
    assert len(chosen(guard, "?", 2)) == 2


def test_a_guard_with_embeddings_can_be_pickled(repo):
    guard = Guard(repo.policy(ROLES, SCHEMA), "app", embed=embed)
    assert chosen(guard, "vocalists") == chosen(pickle.loads(pickle.dumps(guard)), "vocalists") == ["singers"]


@pytest.mark.parametrize("model", [lambda texts: [[1]], lambda texts: [[1] * len(text) for text in texts]])
def test_a_model_that_gives_wrong_vectors_is_an_error(repo, model):
    with pytest.raises(SqlPolicyError, match="one vector for each text"):
        Guard(repo.policy(ROLES, SCHEMA), "app", embed=model).schema("Who?", tables=1)


def test_the_command_takes_embeddings_from_an_endpoint(repo, monkeypatch):
    def answer(request):
        return HttpReply(200, {"data": [{"embedding": vector} for vector in embed(request["input"])]})

    repo.policy(ROLES, SCHEMA)
    monkeypatch.setenv("SQLPOLICY_API_KEY", "the key of another endpoint")
    command = ["schema", "--role", "app", "--question", "vocalists", "--tables", "1", "--embeddings-endpoint"]
    with scripted(answer) as endpoint:
        assert repo.run(*command, endpoint.url, "--embeddings", "m").out.startswith("CREATE TABLE singers")
        assert "name the endpoint's model" in repo.run(*command, endpoint.url).err
    assert {(request["model"], request["authorization"]) for request in endpoint.requests} == {("m", None)}


def test_a_schema_is_embedded_again_only_if_it_or_the_model_has_changed(repo, monkeypatch, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    is_replaced = False

    def answer(request):
        vectors = [vector[::-1] if is_replaced else vector for vector in embed(request["input"])]
        return HttpReply(200, {"data": [{"embedding": vector} for vector in vectors]})

    def embeds_the_schema(*options):
        endpoint.requests.clear()
        run = repo.run("schema", "--role", "app", "--question", "vocalists", "--tables", "1", *model, *options)
        assert run.out.startswith("CREATE TABLE singers")
        return "singers: id" in str(endpoint.requests)

    repo.policy(ROLES, SCHEMA)
    with scripted(answer) as endpoint:
        model = ["--embeddings", "m", "--embeddings-endpoint", endpoint.url]
        assert embeds_the_schema("--no-cache") and list(cache.iterdir()) == []
        assert [embeds_the_schema(), embeds_the_schema(), embeds_the_schema("--no-cache")] == [True, False, True]
        is_replaced = True
        assert [embeds_the_schema(), embeds_the_schema()] == [True, False]
        repo.policy(ROLES, SCHEMA.replace("stage_name", "alias"))
        assert embeds_the_schema()


def test_a_local_model_needs_its_extra(repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert (
        "the extra [embeddings]" in repo.write_default_project().run("schema", "--role", "app", "--embeddings", ".").err
    )


@pytest.mark.parametrize("dialect", ["postgres", "duckdb"])
def test_the_prompt_marks_confined_tables_and_masked_columns_also_behind_views(repo, dialect):
    views = """
        CREATE VIEW contacts AS SELECT lower(email) AS address, region FROM accounts;
        CREATE VIEW mailing AS SELECT address FROM contacts;
        CREATE VIEW billed AS SELECT amount FROM invoices;
    """
    limited = f"""
        dialect: {dialect}
        roles:
          app:
            grants: {{"*": [select]}}
            rows: {{invoices: "tenant_id = :tenant"}}
            masks: {{accounts: {{email: "'x'"}}}}
          boss:
            grants: {{"*": [select]}}
    """
    policy = repo.policy(limited, SCHEMA + views)
    lines = Guard(policy, "app").schema().splitlines()
    assert [line.split()[2] for line in lines if "confined" in line] == ["billed", "invoices"]
    assert re.findall(r"(\w+) \w+ /\* [a-z ]*masked", "".join(lines)) == ["email", "address", "address"]
    assert "confined" not in Guard(policy, ["app", "boss"]).schema()


def test_the_prompt_lists_the_values_of_an_enum_as_text(repo):
    schema = """
        CREATE TYPE mood AS ENUM ('sad', 'it''s */ ok'); ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
        CREATE TABLE days (first mood, others mood[]);
    """
    ddl = Guard(repo.policy("roles: {app: {grants: {days: [select]}}}", schema), "app").schema()
    assert ddl.count("/* values: 'blue' and 'it''s") == ddl.count("*/") == 2
