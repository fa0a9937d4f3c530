"""Serves a Python function as a JSON Lines target. It is run as a script, and imports nothing of the package."""

import json
import os
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from typing import Any


def _error_reply(error: BaseException) -> dict[str, str]:
    return {"error": f"{type(error).__name__}: {error}"}


def _crash_reply(error: BaseException) -> dict[str, str]:
    """Name the line that raised the error, unless that is in this script."""
    frame = extract_tb(error.__traceback__)[-1]
    if frame.filename == __file__:
        return _error_reply(error)
    return {"error": f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}: {error}"}


def _import_function(module: str, name: str) -> Any:
    """Import the function, with the current folder on the path in place of this script's folder."""
    sys.path[:] = [str(Path.cwd()), *(folder for folder in sys.path if Path(folder) != Path(__file__).parent)]
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).parent.absolute()))
        module = Path(module).stem
    function: Any = reduce(getattr, name.split("."), import_module(module))
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    return function


def main(module: str, name: str) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What the function prints goes to standard error, so that it is not taken for an answer.
    try:
        function = _import_function(module, name)
    except BaseException as error:
        print(json.dumps(_error_reply(error)), file=replies)
        return
    print("{}", file=replies)
    for line in requests:
        try:
            value = function(*json.loads(line).values())
            if value is not None and not isinstance(value, str) and value not in (True, False):
                raise TypeError(f"it returned a {type(value).__name__}")
            reply = json.dumps(value if value is None or isinstance(value, str) else bool(value))
        except BaseException as error:
            reply = json.dumps(_crash_reply(error))
        print(reply, file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
