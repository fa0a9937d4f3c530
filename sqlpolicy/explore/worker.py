"""Serves a Python function as a JSON Lines target. It is run as a script, and imports nothing of the package."""

import json
import os
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any


def _described(error: BaseException) -> dict[str, str]:
    return {"error": f"{type(error).__name__}: {error}"}


def _loaded(module: str, name: str) -> Any:
    sys.path[:] = [str(Path.cwd()), *(each for each in sys.path if Path(each) != Path(__file__).parent)]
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
    os.dup2(2, 1)  # what the function prints is no answer
    try:
        function = _loaded(module, name)
    except BaseException as error:
        print(json.dumps(_described(error)), file=replies)
        return
    print("{}", file=replies)
    for line in requests:
        try:
            value = function(*json.loads(line).values())
            if value is not None and not isinstance(value, str) and value not in (True, False):
                raise TypeError(f"it returned a {type(value).__name__}")
            reply = json.dumps(value if value is None or isinstance(value, str) else bool(value))
        except BaseException as error:
            reply = json.dumps(_described(error))
        print(reply, file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
