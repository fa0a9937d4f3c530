"""Finds values for the settings that a program puts before its tables' names, as in `{schema}.jobs` and `{prefix}jobs`.

Without a value, no such table is checked. The value is the one with which the names are those of the schema.
"""

import re
from collections.abc import Iterator, Mapping

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import FIRST_USER_OID, Relation, Schema
from sqlpolicy.grants.discovery.survey import Survey
from sqlpolicy.lint.checking import Linter
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.selection import select
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.programs.language import words_of
from sqlpolicy.policy.templates.text import Hole, flattened
from sqlpolicy.policy.yaml_text import scalar

_SETTING_WORDS = frozenset(("schema", "prefix", "namespace", "database", "db"))
_PASTED_NAME = re.compile(r"""\b(?:from|join|into|update)\s+(?:[\\"'`\[]*[{$%#]|[\\"'`\[]+\s*[+.](?![./]))(.{0,120})""")
_AFTER_A_SETTING = re.compile(rb"""(?P<dot>["`\]]?\.["`\[]?)?(?P<name>[A-Za-z_]\w*)|["`\]]""")


def seems_to_have_settings(survey: Survey, tables: Mapping[str, object]) -> bool:
    """Whether a good part of the queries seem to paste something before a table's name. Finding out takes a lint."""
    pasted = 0
    plain = 0
    for file in survey.query_files:
        plain += len(file.used_tables & tables.keys())
        for rest in _PASTED_NAME.findall(file.text):
            words = [word for word in re.findall(r"\w+", rest) if len(word) > 2]
            pasted += any(table.endswith(word) for word in words for table in tables)
    return 4 * pasted > plain


def values_of_settings(survey: Survey, policy: PolicyFile) -> dict[str, str]:
    """Return a value for each unknown piece of the policy's queries that is named like a setting, and used as one."""
    tables = list(_tables(policy.checker.roles.catalog))
    uses: dict[str, list[set[str] | None]] = {}
    for hole, following in set(_holes(Project(survey.root, [policy]))):
        if not _SETTING_WORDS.isdisjoint(words_of(hole.key)[-2:]) and "\n" not in hole.key:
            uses.setdefault(hole.key, []).append(_fitting_values(following, tables))
    values = {}
    for key, fitting in sorted(uses.items()):
        telling = [candidates for candidates in fitting if candidates]
        if None not in fitting and 2 * len(telling) > len(fitting) and (common := set.intersection(*telling)):
            values[key] = min(common, key=lambda value: (len(value), value))
    return values


def _tables(catalog: Catalog) -> Iterator[tuple[str, str]]:
    """Yield the schema and the name of each table."""
    for table in catalog.all(Relation):
        if table.oid >= FIRST_USER_OID and (schema := catalog.get(Schema, table.parent)):
            yield schema.name, table.name


def _holes(project: Project) -> Iterator[tuple[Hole, bytes]]:
    """Yield each hole with the start of the text after it."""
    for result in Linter(project, keep_statements=True).all_results(select(project, (), ()).jobs):
        for _, extracted, _ in result.checked_statements:
            if hole := extracted.hole:
                yield hole, flattened(extracted.after_hole)[:200]


def _fitting_values(following: bytes, tables: list[tuple[str, str]]) -> set[str] | None:
    """Return the values with which a hole and the text after it name a table, or None if it is no part of a name."""
    match = _AFTER_A_SETTING.match(following)
    if not match:
        return None
    name = (match["name"] or b"").decode().lower()
    if match["dot"]:
        return {schema for schema, table in tables if schema and table.lower() == name}
    return {table[: -len(name)] for _, table in tables if name and table.lower().endswith(name)}


def variable_lines(values: Mapping[str, str]) -> Iterator[str]:
    if values:
        yield "variables:  # The queries put these before their tables' names. With these values they fit the schema."
        yield from (f"  {scalar(key)}: {scalar(value)}" for key, value in values.items())
