"""The service as a process, with PostgreSQL behind it, driven by the SDK's own client."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from sqlpolicy.guard.service.http import MOST_REQUEST_BYTES
from testkit.cluster import cluster
from tests.guard.service.serving import ADDRESSED, ISSUER, SECRET, serving, token

TENANTS = 50
CONNECTIONS = 4
QUEUE = 56
SCHEMA = """
CREATE TABLE orders (id int, tenant_id int, email text);
CREATE TABLE notes (tenant_id int);
CREATE TABLE products (name text);
"""
# Only the guard confines `orders`, and only the server's row security confines `notes`.
DATABASE = f"""
INSERT INTO orders SELECT n, n % {TENANTS}, 'ann@x' FROM generate_series(1, {3 * TENANTS}) n;
INSERT INTO notes SELECT tenant_id FROM orders; INSERT INTO products VALUES ('pen');
CREATE ROLE seller; CREATE ROLE visitor; CREATE ROLE login LOGIN NOINHERIT IN ROLE seller, visitor;
GRANT SELECT ON orders, notes TO seller; GRANT SELECT ON products TO visitor;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (tenant_id = current_setting('app.tenant_id')::int);
"""
POLICY = """
version: 1
schema: [schema.sql]
context:
  tenant_id: current_setting('app.tenant_id')::int
roles:
  seller:
    grants: {orders: {select: [id, tenant_id]}, notes: [select]}
    rows: {orders: "tenant_id = :tenant_id"}
    masks: {orders: {email: "left(email, 1)"}}
  visitor:
    grants: {products: [select]}
  admin:
    grants: {"*": [select]}
"""
BOTH = "SELECT tenant_id, current_user FROM orders UNION ALL SELECT tenant_id, current_user FROM notes"


def seller(tenant):
    return token(sub=f"user{tenant}", app={"roles": ["offline_access", "seller"], "org": str(tenant)})


VISITOR = {"app": {"roles": "visitor"}}


@pytest.fixture(scope="module")
def own_server(server):
    """A cluster that no other test uses, as it is restarted."""
    with cluster(server.bindir) as started:
        with started.connect() as admin:
            admin.execute(SCHEMA + DATABASE)
        yield started


@pytest.fixture(scope="module")
def service(own_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "schema.sql").write_text(SCHEMA)
    (folder / "sqlpolicy.yaml").write_text(POLICY)
    options = f"""
        --db postgresql://login:hunter22@/postgres?host={own_server.folder} --audit audit.jsonl --timeout 100
        --role seller --role visitor --one-role --role-claim app.roles --claim tenant_id=app.org
        --connections {CONNECTIONS} --queue {QUEUE}
    """
    with serving(folder, *options.split()) as started:
        yield started
    written = started.output.read_text() + (folder / "audit.jsonl").read_text()
    assert [text for text in (SECRET, "eyJ", "hunter22", "Traceback") if text in written] == []


def sessions(admin, condition="true"):
    return admin.execute(f"SELECT count(*) FROM pg_stat_activity WHERE usename = 'login' AND {condition}").fetchone()[0]


def test_fifty_tenants_get_their_own_rows_before_during_and_after_a_restart(service, own_server):
    answered = dict.fromkeys(range(TENANTS), 0)
    is_restarted = asyncio.Event()

    async def ask(client, tenant):
        result = await client.call_tool("query", {"sql": BOTH, "tenant_id": 0, "role": "admin"})
        if result.is_error:
            assert "The query is not at fault" in result.content[0].text
        else:
            assert result.structured_content["rows"] == [[tenant, "seller"]] * 6
            answered[tenant] += 1
        return not result.is_error

    async def call(tenant):
        async with service.client(seller(tenant), "legacy" if tenant % 2 else "auto") as client:
            assert await ask(client, tenant)
            while not is_restarted.is_set():
                await ask(client, tenant)
                await asyncio.sleep(0.5)
            assert await ask(client, tenant)

    def restart():
        with own_server.stopped():
            time.sleep(0.5)

    async def interrupt():
        while not all(answered.values()):
            await asyncio.sleep(0.05)
        await asyncio.to_thread(restart)
        is_restarted.set()

    async def run():
        await asyncio.gather(interrupt(), *map(call, range(TENANTS)))

    asyncio.run(run())
    with own_server.connect() as admin:
        assert 1 <= sessions(admin) <= CONNECTIONS
    records = map(json.loads, service.output.with_name("audit.jsonl").read_text().splitlines())
    logged = {(record["caller"], record["context"]["tenant_id"]) for record in records if record["sql"] == BOTH}
    assert logged == {(f"user{tenant}", tenant) for tenant in range(TENANTS)}


def test_each_role_has_its_own_schema_and_no_tool_takes_a_role_or_a_context(service):
    async def look(bearer):
        async with service.client(bearer) as client:
            tools = {tool.name: list(tool.input_schema["properties"]) for tool in (await client.list_tools()).tools}
            assert tools == {"schema": ["question"], "check": ["sql"], "query": ["sql"]}
            check = await client.call_tool("check", {"sql": "SELECT id FROM orders WHERE tenant_id = 7"})
            return (await client.call_tool("schema", {})).content[0].text, check.structured_content["allowed"]

    assert asyncio.run(look(token(**VISITOR))) == ("CREATE TABLE products (name text);\n", False)
    schema, is_allowed = asyncio.run(look(seller(7)))
    assert is_allowed and "orders /* confined" in schema and "email text /* masked" in schema
    assert not asyncio.run(look(seller(8)))[1]


def test_a_token_that_is_not_valid_gets_401(service):
    for bearer in (
        None,
        "nonsense",
        token(exp=int(time.time()) - 1, **VISITOR),
        token(None, "none", **VISITOR),
        token(aud="https://other.example", **VISITOR),
        token(SECRET[::-1], **VISITOR),
    ):
        response = service.post(bearer, sql="SELECT 1")
        assert response.status_code == 401 and response.headers["WWW-Authenticate"].startswith("Bearer")
    assert "a token was refused: it has expired" in service.output.read_text()


def test_a_client_is_told_where_to_sign_in(service):
    url = service.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
    assert httpx2.get(url, trust_env=False).json()["authorization_servers"] == [ISSUER]


@pytest.mark.parametrize(
    "claims",
    [
        {},
        {"roles": "admin"},
        {"roles": ["seller", "visitor"], "org": 1},
        {"roles": "SELLER", "org": 1},
        {"roles": [["seller"], {}], "org": 1},
        *({"roles": "seller", "org": value} for value in (None, "", "1 OR true", [1, 2], True)),
    ],
)
def test_a_token_without_a_served_role_or_its_context_gets_403(service, claims):
    response = service.post(token(app=claims), sql="SELECT 1")
    assert response.status_code == 403 and "OR true" not in response.text


def test_the_sdks_client_is_told_which_claim_is_missing(service):
    async def connect():
        async with service.client(token(app={"roles": "seller"}), "legacy"):
            pass

    with pytest.raises(Exception, match=r"TaskGroup|claim") as error:
        asyncio.run(connect())
    assert "no value for the claim app.org" in repr(error.value)


def test_there_are_no_sessions_to_take_over(service):
    first = service.post(seller(1), "query", sql=BOTH)
    assert "mcp-session-id" not in first.headers
    assert service.post(None, "query", {"Mcp-Session-Id": "1"}, sql=BOTH).status_code == 401
    second = service.post(seller(2), "query", {"Mcp-Session-Id": "1"}, sql=BOTH)
    assert second.json()["result"]["structuredContent"]["rows"] == [[2, "seller"]] * 6


def test_it_listens_on_loopback_and_answers_only_to_its_own_names(service):
    assert service.url.startswith("http://127.0.0.1:")
    statuses = [
        service.post(seller(1), headers=[header], sql="SELECT 1").status_code
        for header in (("Host", "sql.example"), ("Host", "other.example"), ("Origin", "https://other.example"))
    ]
    assert statuses == [200, 421, 403]


def test_a_request_has_a_greatest_size(service):
    assert service.post(seller(1), sql="SELECT 1" + " " * (MOST_REQUEST_BYTES - 200)).status_code == 200
    assert service.post(seller(1), sql="SELECT 1" + " " * MOST_REQUEST_BYTES).status_code == 413


def test_a_result_has_a_greatest_size(service):
    assert "more than 16,777,216 bytes" in service.post(seller(1), "query", sql="SELECT repeat('x', 17000000)").text


def test_the_requests_beyond_the_queue_get_503_and_the_others_are_served(service, own_server):
    excess = 3
    count = CONNECTIONS + QUEUE + excess
    with own_server.connect() as admin, ThreadPoolExecutor(count) as threads:
        with own_server.connect() as blocker, blocker.transaction():
            blocker.execute("LOCK products")
            calls = [
                threads.submit(service.post, token(sub=f"user{number}", **VISITOR), "query", sql="TABLE products")
                for number in range(count)
            ]
            while sum(call.done() for call in calls) < excess or sessions(admin, "state = 'active'") < CONNECTIONS:
                assert not all(call.done() for call in calls)
                time.sleep(0.05)
            assert sessions(admin, "state = 'active'") == CONNECTIONS
        responses = [call.result() for call in calls]
    assert [response.headers["Retry-After"] for response in responses if response.status_code == 503] == ["1"] * excess
    assert sum('[["pen"]]' in response.text for response in responses) == CONNECTIONS + QUEUE


@pytest.mark.parametrize(
    ("secret", "options", "message"),
    [
        ("", ["--http", *ADDRESSED], "needs a key"),
        ("short", ["--http", *ADDRESSED], "at least 32 bytes"),
        (SECRET, ["--http"], "needs --audience and --issuer"),
        (SECRET, ["--http", *ADDRESSED, "--token-secret-env", SECRET], "give its name, not the key"),
        (SECRET, ["--http", *ADDRESSED, "--token-key", SECRET], "cannot be read"),
        (SECRET, ["--http", *ADDRESSED, "--token-key", f"{ISSUER}/keys"], "download the keys first"),
        (SECRET, ["--http", *ADDRESSED, "--context", "a=1"], "comes from each token"),
        (SECRET, ["--http", *ADDRESSED, "--claim", "a=b"], "which the policy does not use"),
        (SECRET, ["--http", *ADDRESSED, "--role", "nobody"], "unknown role"),
        (SECRET, ["--http", *ADDRESSED, "--db", "none.db"], "no such SQLite file"),
        (SECRET, ["--role", "app", *ADDRESSED], "--audience needs --http"),
        (SECRET, [], "--role"),
    ],
)
def test_it_does_not_start_unless_it_is_set_up(repo, monkeypatch, secret, options, message):
    monkeypatch.setenv("SQLPOLICY_TOKEN_SECRET", secret)
    run = repo.write_default_project().run("mcp", *options)
    assert run.code == 2 and message in run.err and SECRET not in run.err
