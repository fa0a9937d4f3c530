import anyio
import pytest
from mcp.server.mcpserver.exceptions import ToolError

from sqlpolicy.guard.service import turns as turns_module
from sqlpolicy.guard.service.turns import Turns


def test_one_caller_has_at_most_half_of_the_turns():
    turns = Turns(4)
    running = []

    async def call(name):
        async with turns.take(name):
            running.append(name)
            await anyio.sleep_forever()

    async def run():
        async with anyio.create_task_group() as tasks:
            for name in "aaaaabcd":
                tasks.start_soon(call, name)
                await anyio.wait_all_tasks_blocked()
            assert running == ["a", "a", "b", "c"]
            tasks.cancel_scope.cancel()

    anyio.run(run)


@pytest.mark.parametrize("second", ["ann", "bo"])
def test_a_call_does_not_wait_for_its_turn_for_ever(monkeypatch, second):
    async def run():
        turns = Turns(1)
        async with turns.take("ann"):
            with monkeypatch.context() as patch, pytest.raises(ToolError, match="busy"):
                patch.setattr(turns_module, "TURN_SECONDS", 0.01)
                async with turns.take(second):
                    pass
        async with turns.take(second):
            return "served"

    assert anyio.run(run) == "served"
