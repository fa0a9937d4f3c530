"""Reads and writes files of JSON records, given as an array or one to a line."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.files import atomic_write
from sqlpolicy.text import display_path, read_text


def read(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each record after its place in the file."""
    name, text = display_path(path), read_text(path)
    if text.lstrip().startswith("["):
        records = [(f"{name}: record {number}", record) for number, record in enumerate(_loaded(text, name, 1), 1)]
    else:
        lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
        records = [(f"{name}:{number}", _loaded(line, name, number)) for number, line in lines if line.strip()]
    for place, record in records:
        if not isinstance(record, dict):
            raise SqlPolicyError(f"{place}: a record must be a JSON object")
        yield place, record


def _loaded(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SqlPolicyError(f"{name}:{line + error.lineno - 1}:{error.colno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise SqlPolicyError(f"{name}:{line}: the JSON is nested too deeply, or a number is too long") from None


def write(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with atomic_write(path) as out:
        out.writelines(json.dumps(record) + "\n" for record in records)
