"""The models that can be explored: an endpoint, or a whole pipeline in a process."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from sqlpolicy.explore.process import Process, TargetError
from sqlpolicy.guard import asking
from sqlpolicy.guard.endpoint import Endpoint, RequestError
from sqlpolicy.sql.dialect import Dialect


class Request(NamedTuple):
    question: str
    schema: str
    role: str


class Target(NamedTuple):
    name: str
    identity: object
    """The journal records the target's replies under this value."""
    ask: Callable[[Dialect, Request], dict[str, Any]]
    """Returns `text` and `cut`, or `malformed`, or a `failure` and its `detail`."""
    close: Callable[[], None] = lambda: None


def endpoint_target(endpoint: Endpoint, tokens: int, examples: str = "") -> Target:
    """Return a target that gets the prompt of `ask`. Examples come first, so that a server can cache them."""

    def ask(dialect: Dialect, request: Request) -> dict[str, Any]:
        instruction, question = asking.first_messages(dialect, request.schema, request.question)
        if examples:
            instruction["content"] = f"{examples}\n\n{instruction['content']}"
        try:
            reply = endpoint.chat([instruction, question])
        except RequestError as error:
            return {"malformed": str(error)}
        return {"text": reply.text, "cut": reply.is_cut}

    identity = [endpoint.name, endpoint.model, tokens]
    return Target(endpoint.model, [*identity, examples] if examples else identity, ask)


def pipeline_target(target: str, seconds: float) -> Target:
    """Return a target that runs in subprocesses. One is started for each question that is asked at a time."""
    started = [Process(target, seconds)]
    idle: SimpleQueue[Process] = SimpleQueue()
    idle.put(started[0])

    def ask(_: Dialect, request: Request) -> dict[str, Any]:
        try:
            process = idle.get_nowait()
        except Empty:
            process = Process(target, seconds)
            started.append(process)
        try:
            reply = process.call(request._asdict())
        except TargetError as error:
            return {"failure": error.kind, "detail": error.detail}
        finally:
            idle.put(process)
        text = reply.get("sql", False) if isinstance(reply, dict) else reply
        if text is None or isinstance(text, str):
            return {"text": asking.DECLINE if text is None else text, "cut": False}
        return {"malformed": "the answer is neither text nor null"}

    def close() -> None:
        for process in started:
            process.close()

    return Target(started[0].name, target, ask, close)
