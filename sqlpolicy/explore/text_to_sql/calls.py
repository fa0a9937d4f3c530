"""Every call that may cost money goes through here, to be counted, capped and recorded in a journal.

The loop is deterministic, so a restarted run makes the same requests and gets their replies from the journal.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.loop import SpentError
from sqlpolicy.files import append
from sqlpolicy.text import display_path, read_text

_HEADER = json.dumps({"version": 1, "journal": "sqlpolicy explore"})
_REVISION = json.dumps({"revision": 2})
"""This line follows the header. Earlier releases, which made other requests, did not write it and skip it."""
REUSED = "reused"


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


class Calls:
    """Makes each distinct call once, and at most `max_calls` paid ones. It is safe to share between threads."""

    def __init__(self, path: Path, max_calls: int | None) -> None:
        self.path = path
        self.counts: Counter[str] = Counter()
        self._calls_left = max_calls
        self._lock = Lock()
        self._locks: defaultdict[str, Lock] = defaultdict(Lock)
        self._replies: dict[str, Any] = {}
        text = read_text(path) if path.exists() else ""
        if text and text.split("\n")[0].strip() != _HEADER:
            raise SqlPolicyError(f"{display_path(path)}:1: not a journal of this version of explore; name another file")
        for line in text.split("\n")[1:]:
            with suppress(ValueError, TypeError):  # An interruption may have cut the line short.
                key, reply = json.loads(line)
                self._replies.setdefault(key, reply)
        if not text:
            opening = f"{_HEADER}\n{_REVISION}\n"
        elif not text.endswith("\n"):
            opening = "\n"
        else:
            opening = ""
        append(path, opening)  # Appending nothing still fails early if the file cannot be written.
        self._from_journal = set(self._replies)
        self.is_resumed = bool(self._replies)
        self.is_from_earlier_release = bool(text) and _REVISION not in text.splitlines()[1:2]

    @property
    def has_unused_replies(self) -> bool:
        """Whether the journal has replies that this run has not asked for. They may be those of an unfinished run."""
        return bool(self._from_journal)

    def stop(self) -> None:
        """Refuse any further paid call."""
        self._calls_left = 0

    def once(self, request: object, call: Callable[[], Any], purpose: str = "") -> Any:
        """Return the recorded reply to the request, or make the call and record its reply.

        The call is counted under its `purpose`. A call without a purpose is free.
        """
        key = digest(request)
        with self._lock:
            request_lock = self._locks[key]
        with request_lock:
            if key not in self._replies:
                self._count_call(purpose)
                self._replies[key] = reply = json.loads(json.dumps(call()))
                append(self.path, json.dumps([key, reply]) + "\n")
            elif key in self._from_journal:
                with self._lock:
                    self._from_journal.remove(key)
                    if purpose:
                        self.counts[REUSED] += 1
        return self._replies[key]

    def _count_call(self, purpose: str) -> None:
        with self._lock:
            if not purpose:
                return
            if self._calls_left == 0:
                raise SpentError("--max-calls is reached")
            if self._calls_left is not None:
                self._calls_left -= 1
            self.counts[purpose] += 1
