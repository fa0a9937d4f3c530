"""The guard as MCP tools. No tool takes a role or a context, and each tells only what the model may know."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, NamedTuple, TypeVar

from anyio import to_thread
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from sqlpolicy import __version__
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard.asking import OWN_ROWS, engine_name
from sqlpolicy.guard.database import GuardedDatabase, Result
from sqlpolicy.guard.guard import Guard
from sqlpolicy.guard.json_values import plain_rows
from sqlpolicy.guard.login import SetupError
from sqlpolicy.sql.dialect import Dialect

_MOST_CHARACTERS = 200_000
_LONGEST_VALUE = 10_000
_LONGEST_NAME = 256
"""SQLite and DuckDB name a column after its expression, however long that is."""
_READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)


class Requester(NamedTuple):
    """The one for whom a tool is called."""

    guard: Guard
    database: Callable[[], GuardedDatabase] | None
    """Gives the database for the same roles. It may have to connect first, and may raise SqlPolicyError."""
    context: Mapping[str, object]
    name: str | None = None
    """Who the requester is, for the audit log and for its share of the service."""


Turn = Callable[[str | None], AbstractAsyncContextManager[object]]
"""Takes a requester's name, and waits until its work may start."""
_Answer = TypeVar("_Answer")


class Runner(NamedTuple):
    """Does a tool's work in a thread, for the one who called the tool."""

    requester_of: Callable[[Context], Requester]
    report: Callable[[str], None]
    """Gets the errors that only the operator may see."""
    turn: Turn = nullcontext

    async def run(self, request: Context, work: Callable[[Requester], _Answer]) -> _Answer:
        requester = self.requester_of(request)
        async with self.turn(requester.name):
            try:
                return await to_thread.run_sync(work, requester)
            except SetupError as error:
                self.report(str(error))
                raise ToolError(
                    "The database is not set up for this query, so trying it again will not help."
                ) from None
            except SqlPolicyError as error:
                self.report(str(error))
                raise ToolError("The service is not available. The query is not at fault.") from None


def server(
    guard: Guard,
    database: GuardedDatabase | None,
    context: Mapping[str, object],
    tables: int,
    report: Callable[[str], None],
) -> MCPServer:
    """Build the MCP server for one caller. `report` is called with the errors that only the operator may see."""
    caller = guard._caller  # See the comment on Guard's private fields.
    text = instructions(caller.catalog.dialect, confines=bool(database and caller.rows and caller.rows.tables))
    tools = MCPServer("sqlpolicy", instructions=text, version=__version__, log_level="WARNING")
    requester = Requester(guard, (lambda: database) if database else None, context)
    runner = Runner(lambda _: requester, report)
    add_checking_tools(tools, runner, tables)
    if database:
        add_query_tool(tools, runner)
    return tools


def instructions(dialect: Dialect, *, confines: bool) -> str:
    text = f"Call `schema` first, and write {engine_name(dialect)} that uses only the tables and columns it lists."
    return f"{text} {OWN_ROWS} That holds for `query`, so call it without `check`." if confines else text


def add_checking_tools(tools: MCPServer, runner: Runner, tables: int) -> None:
    """Add the tools that need no database. The SDK fills in `request`, and offers it to no client."""

    @tools.tool(annotations=_READ_ONLY, structured_output=False)
    async def schema(request: Context, question: str = "") -> str:
        """The tables and columns that you may use, as DDL. Give the question to get only the tables it is about."""
        return await runner.run(request, lambda requester: _schema(requester.guard, question, tables))

    @tools.tool(annotations=_READ_ONLY)
    async def check(request: Context, sql: str) -> dict[str, Any]:
        """Whether a query is allowed exactly as it is written, and if not, how to repair it. Nothing is run."""
        return await runner.run(request, lambda requester: _check(requester, sql))


def add_query_tool(tools: MCPServer, runner: Runner) -> None:
    @tools.tool(annotations=_READ_ONLY)
    async def query(request: Context, sql: str) -> dict[str, Any]:
        """Check one read-only query and run it. `truncated` says that there was more than is shown."""
        return await runner.run(request, lambda requester: _query(requester, sql))


def _schema(guard: Guard, question: str, tables: int) -> str:
    ddl = guard.schema(question, tables=tables) or "-- There are no tables."
    if question and len(guard._tables) > tables:
        ddl += f"-- These are {tables} of {len(guard._tables)} tables. For others, use other words or no question.\n"
    return ddl


def _check(requester: Requester, sql: str) -> dict[str, Any]:
    verdict = requester.guard.check(sql, context=requester.context, caller=requester.name)
    return {"allowed": verdict.allowed, "feedback": verdict.feedback}


def _query(requester: Requester, sql: str) -> dict[str, Any]:
    assert requester.database
    result = requester.database().run(sql, context=requester.context, caller=requester.name)
    if result.rows is None:
        raise ToolError(result.feedback)
    return _shortened(result)


def _shortened(result: Result) -> dict[str, Any]:
    """Cut long values and drop the last rows, so that the result fits into a model's context."""
    rows = []
    size = 0
    truncated = result.truncated
    for row in plain_rows(result.rows or ()):
        short = [value[:_LONGEST_VALUE] if isinstance(value, str) else value for value in row]
        size += len(json.dumps(short, ensure_ascii=False))
        truncated |= short != row or size > _MOST_CHARACTERS
        if size > _MOST_CHARACTERS:
            break
        rows.append(short)
    return {"columns": [name[:_LONGEST_NAME] for name in result.columns], "rows": rows, "truncated": truncated}
