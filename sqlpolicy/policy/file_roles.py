"""Which files a policy checks, and as which roles."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import field

from sqlpolicy.errors import UnreadableError
from sqlpolicy.paths import Glob, without_template_suffix
from sqlpolicy.policy.document import YamlMapping, YamlString
from sqlpolicy.policy.templates.scanning import code_spans
from sqlpolicy.policy.templates.variables import read_variables
from sqlpolicy.policy.validation import as_list
from sqlpolicy.records import Record
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.text import read_text

_UNMATCHABLE_NAME = "\x01"
"""A name that only a wildcard matches."""

LOG_KEYS = ("role_field", "log_line_prefix", "log_users")
SHARED_LOG_SUFFIXES = (".log", ".csv", ".tsv", ".json")
"""The suffixes of logs and exports that other files have too, so that only the content tells."""


class ReadOptions(NamedTuple):
    """How the files of an entry under `queries` are read."""

    placeholders: frozenset[str] | None = None
    sql_fields: tuple[str, ...] = ()
    role_field: str = "role"
    guarded: bool = False
    variables: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The entry's own variables with their values. They replace those of the same name at the top of the policy."""
    log_line_prefix: str | None = None
    log_users: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Users that a log names, each with the roles to check it as. A user without roles is left out."""
    context: tuple[tuple[str, object], ...] = ()
    """For guarded SQL, the values of the context by name."""
    confined: bool = False
    """The SQL is from a record of an audit log whose verdict is about the text that `confine` made of it."""


class QueryPath(NamedTuple):
    """One path of an entry under `queries`, with the roles that its files are checked as."""

    glob: Glob
    text: YamlString
    roles: tuple[YamlString, ...]
    reading: ReadOptions


class FileRoles(Record):
    """The paths under a policy's `schema` and `queries`."""

    schema: list[Glob] = field(default_factory=list)
    queries: list[QueryPath] = field(default_factory=list)

    def query_paths(self, path: Path) -> list[QueryPath]:
        """The paths under `queries` that cover the file.

        A path that starts above the schema's covers a file of the schema's folder only if it picks the file by name.
        With `schema: [db]`, `**/queries/*.sql` covers `db/queries/a.sql`, but `**/*.sql` does not.
        """
        matching = [mapping for mapping in self.queries if mapping.glob.matches(path)]
        schema = self._schema_glob(path) if matching else None
        if schema is None:
            return matching
        return [
            mapping
            for mapping in matching
            if _depth(mapping.glob) >= _depth(schema) or _picks_by_name(mapping.glob, schema, path)
        ]

    def is_schema(self, path: Path) -> bool:
        """Whether the file is part of the schema. One in a folder of queries inside the schema's folder is not.

        A file that a pattern picks by name stays in the schema only if it starts by defining something.
        """
        schema = self._schema_glob(path)
        if schema is None:
            return False
        globs = [mapping.glob for mapping in self.query_paths(path)]
        if any(_depth(glob) > _depth(schema) for glob in globs):
            return False
        return not any(_picks_by_name(glob, schema, path) for glob in globs) or _starts_with_a_definition(path)

    def _schema_glob(self, path: Path) -> Glob | None:
        """The most specific `schema` path that covers the file."""
        return max((glob for glob in self.schema if glob.matches(path)), key=_depth, default=None)


def _depth(glob: Glob) -> int:
    return len(glob.base.parts)


def _picks_by_name(queries: Glob, schema: Glob, path: Path) -> bool:
    """Whether, if the file and its folders below the schema's had other names, only `schema` would still match."""
    folder_count = len(path.parts) - _depth(schema) - 1
    if folder_count < 0:
        return False
    rendered = without_template_suffix(path.name)
    suffixes = Path(rendered).suffix + path.name.removeprefix(rendered)
    renamed = schema.base.joinpath(*[_UNMATCHABLE_NAME] * folder_count, _UNMATCHABLE_NAME + suffixes)
    return schema.matches(renamed) and not queries.matches(renamed)


def _starts_with_a_definition(path: Path) -> bool:
    """Whether the file's first statement creates or alters a permanent object."""
    try:
        data = read_text(path).encode("utf-8", "replace").replace(b"\0", b" ").lower()
    except UnreadableError:
        return False
    words = [data[start:end] for start, end in islice(code_spans(POSTGRES, data), 4)]
    return words[:1] in ([b"create"], [b"alter"]) and {b"temp", b"temporary"}.isdisjoint(words)


def read_queries(folder: Path, section: list[YamlMapping] | None) -> list[QueryPath]:
    """Read the `queries` section. Its paths are relative to `folder`."""
    mappings = []
    for entry in section or ():
        roles = (*as_list(entry.get("role")), *as_list(entry.get("roles")))
        if not roles and not _is_for_logs(entry):
            raise entry.place.error("an item of `queries` lacks `role`")
        reading = ReadOptions(
            placeholders=frozenset(map(str, as_list(entry["placeholders"]))) if "placeholders" in entry else None,
            sql_fields=tuple(map(str, as_list(entry.get("sql_field")))),
            role_field=str(entry.get("role_field", "role")),
            guarded=entry.get("guard") == "true",
            variables=tuple(read_variables(entry.get("variables")).items()),
            log_line_prefix=str(entry["log_line_prefix"]) if "log_line_prefix" in entry else None,
            log_users=tuple(
                (str(user), tuple(map(str, as_list(names)))) for user, names in entry.get("log_users", {}).items()
            ),
        )
        mappings += [QueryPath(Glob(folder, text), text, roles, reading) for text in as_list(entry["paths"])]
    return mappings


def _is_for_logs(entry: YamlMapping) -> bool:
    """Whether an entry covers logs, whose records may name their own roles."""
    has_log_key = any(key in entry for key in LOG_KEYS)
    return has_log_key or all(path.lower().endswith(SHARED_LOG_SUFFIXES) for path in as_list(entry["paths"]))
