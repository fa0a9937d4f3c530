"""Runs a target in a child process that speaks JSON Lines. After a crash or a hang it is started again."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.sql.secrets import mask_secret_settings
from sqlpolicy.wording import without_passwords

CRASH, HANG = "crash", "hang"
_PYTHON = "python:"
_START_UP = 60
_LONGEST = 16 * 1024 * 1024


class TargetError(Exception):
    """The target crashed or hung. Keys and passwords are removed from the detail."""

    def __init__(self, kind: str, detail: str) -> None:
        for name, value in os.environ.items():
            if len(value) >= 8 and any(word in name.upper() for word in ("KEY", "TOKEN", "SECRET", "PASSW")):
                detail = detail.replace(value, "***")
        self.kind = kind
        self.detail = without_passwords(mask_secret_settings(" ".join(detail[:2000].split())))[:300]


class Process:
    """A target's child process. Only one thread at a time may use it."""

    def __init__(self, target: str, seconds: float) -> None:
        self._seconds = seconds
        self._is_python = target.startswith(_PYTHON)
        self._command = _command(target)
        self.name = target if self._is_python else _name(self._command)
        self._child: subprocess.Popen[bytes] | None = None
        self._start_up: float | None = None
        """How long the first answer took. Twice that much extra time is allowed after each start."""
        self._slowest = 0.0
        self.is_hurried = False
        """This is set while a hang is shrunk. An answer far slower than any so far then counts as a hang."""
        self._start()

    def _start(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._replies: SimpleQueue[bytes] = SimpleQueue()
        self._is_new = not self._is_python
        try:
            self._child = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=True,
            )
        except OSError as error:
            raise SqlPolicyError(
                f"the target {self.name} cannot be run: {error.strerror}; give a command, or python:MODULE:FUNCTION"
            ) from None
        self._answers = 0
        Thread(target=_relay, args=(self._child, self._requests, self._replies), daemon=True).start()
        if self._is_python:
            try:
                self._exchange(b"", _START_UP)
            except TargetError as error:
                self.close()
                raise SqlPolicyError(f"the target {self.name} cannot be loaded: {error.detail}") from None

    def call(self, request: dict[str, Any]) -> Any:
        """Send a request and return the reply. Raise TargetError if the target crashes or hangs."""
        if not self._child:
            self._start()
        started = monotonic()
        has_answered = self._answers > 0 and not self._is_python
        try:
            reply = self._exchange(json.dumps(request).encode() + b"\n", self._time_limit())
        except TargetError as error:
            if error.kind == CRASH and has_answered and not self._child:  # A command may exit after each answer.
                return self.call(request)
            raise
        if self._start_up is None:
            self._start_up = monotonic() - started
        self._is_new = False
        self._slowest = max(self._slowest, monotonic() - started)
        return reply

    def _time_limit(self) -> float:
        """Return the seconds to wait for the next answer, with extra time for a command that is still starting."""
        seconds = self._seconds
        if self.is_hurried:
            seconds = min(seconds, max(0.5, 5 * self._slowest))
        if self._is_new:
            seconds += 2 * (self._seconds if self._start_up is None else self._start_up)
        return seconds

    def _exchange(self, data: bytes, seconds: float) -> Any:
        self._requests.put(data)
        try:
            line = self._replies.get(timeout=seconds)
        except Empty:
            self.close()
            raise TargetError(HANG, f"no answer within {self._seconds if data else seconds:g} seconds") from None
        try:
            reply = json.loads(line)
        except (ValueError, RecursionError):
            self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 2000, 0))
            last_error = "".join(self._errors.read().decode("utf-8", "replace").strip().splitlines()[-1:])
            self.close()
            cause = "its answer is not one line of JSON" if line else "it ended without an answer"
            raise TargetError(CRASH, f"{cause}: {last_error}" if last_error else cause) from None
        self._answers += 1
        if isinstance(reply, dict) and reply.get("error"):
            raise TargetError(CRASH, str(reply["error"]))
        return reply

    def close(self) -> None:
        if child := self._child:
            self._child = None
            self._requests.put(None)
            with suppress(OSError):
                if sys.platform != "win32":
                    os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            child.wait()
            self._errors.close()


def _relay(
    child: "subprocess.Popen[bytes]", requests: "SimpleQueue[bytes | None]", replies: "SimpleQueue[bytes]"
) -> None:
    """Pass requests and replies on, in a thread of its own, because writing blocks if the target does not read."""
    assert child.stdin and child.stdout
    with suppress(OSError), child.stdout, child.stdin:
        while (data := requests.get()) is not None:
            with suppress(OSError):
                child.stdin.write(data)
                child.stdin.flush()
            while (line := child.stdout.readline(_LONGEST)) and line.isspace():
                pass
            replies.put(line)


def _command(target: str) -> list[str]:
    if target.startswith(_PYTHON):
        module, _, function = target.removeprefix(_PYTHON).rpartition(":")
        if not module or not function:
            raise SqlPolicyError("write a Python target as python:MODULE:FUNCTION")
        return [sys.executable, str(Path(__file__).with_name("worker.py")), module, function]
    try:
        words = shlex.split(target, posix=os.name == "posix")
    except ValueError as error:
        raise SqlPolicyError(f"the target's command cannot be read: {str(error).lower()}") from None
    if not words:
        raise SqlPolicyError("the target is empty")
    return words


def _name(command: list[str]) -> str:
    """Name a command by its program and its script. Other arguments are left out, because they may hold a key."""
    return " ".join(Path(word).name for word in command[:2] if word is command[0] or os.path.isfile(word))  # noqa: PTH113
