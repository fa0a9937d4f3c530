"""Each caller's share of the places, and the limit on a body's time."""

import anyio
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import RequestBodyLimitMiddleware

from sqlpolicy import Guard, Policy
from sqlpolicy.guard.service import admission
from sqlpolicy.guard.service.requesters import ClaimNames, Requesters


def admission_to(app, places):
    policy = Policy.from_sql("CREATE ROLE app")
    requesters = Requesters(policy, ["app"], ClaimNames("role", {}), lambda roles: Guard(policy, roles), None)
    return admission.Admission(app, requesters, places, print)


def request_of(name):
    user = AuthenticatedUser(AccessToken(token="", client_id=name, scopes=[], claims={"sub": name, "role": "app"}))
    return {"type": "http", "headers": [], "user": user}


def test_a_caller_gets_no_more_places_than_it_leaves_free():
    app = admission_to(lambda *_: anyio.sleep_forever(), 8)
    refused = []

    async def request(name):
        async def send(message):
            if "status" in message:
                refused.append((name, message["status"]))

        await app(request_of(name), anyio.sleep_forever, send)

    async def run():
        async with anyio.create_task_group() as tasks:
            for name in "aaaaa" + "bbb" + "cc" + "d" + "e":
                tasks.start_soon(request, name)
                await anyio.wait_all_tasks_blocked()
            tasks.cancel_scope.cancel()

    for _ in range(2):
        refused.clear()
        anyio.run(run)
        assert refused == [("a", 429), ("b", 429), ("c", 429), ("e", 503)]


def test_a_stalled_request_gets_408_and_gives_up_its_place(monkeypatch):
    monkeypatch.setattr(admission, "BODY_SECONDS", 0.01)
    app = admission_to(RequestBodyLimitMiddleware(None, 100), 1)
    sent = []

    async def send(message):
        sent.append(message)

    async def run():
        for _ in range(2):
            await app(request_of("ann"), anyio.sleep_forever, send)

    anyio.run(run)
    assert [message["status"] for message in sent if "status" in message] == [408, 408]
