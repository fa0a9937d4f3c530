"""The parts of a policy that steer `lint` or the guard, and change no verdict of `Policy.check`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlpolicy.paths import Glob, absolute
from sqlpolicy.policy.document import YamlMapping
from sqlpolicy.policy.names import unknown_name_error
from sqlpolicy.policy.templates.variables import read_variables
from sqlpolicy.policy.validation import as_list
from sqlpolicy.records import FrozenRecord
from sqlpolicy.rules import REVIEW_RULES, RULES, Rule


class DbtOptions(FrozenRecord, frozen=True):
    """The `dbt` section of a policy."""

    variables: Mapping[str, Any]
    targets: tuple[str, ...]
    manifest: Path | None


class Options(FrozenRecord, frozen=True):
    exclude: list[Glob]
    severities: Mapping[str, str]
    allows_suppressions: bool
    placeholders: frozenset[str]
    dbt: DbtOptions
    lifted: frozenset[str]
    """The names of the guard's limits that the policy lifts under `guard: allow`."""
    variables: Mapping[str, tuple[str, ...]]
    """The values of each variable of the templates and the programs."""
    sql_functions: Mapping[str, int | str]
    """The repository's own functions that run SQL, each with the position, from 1, or the keyword of that argument."""
    max_rows: int | None
    """The most rows that a confined query returns."""
    review: str = "warning"
    """The severity of the findings about what the schema files do to access."""

    def severity(self, rule: Rule) -> str:
        """The rule's severity under this policy: `error`, `warning` or `off`."""
        if rule.id in self.severities or not rule.is_review:
            return self.severities.get(rule.id, rule.severity)
        return self.review if self.review == "off" or rule in REVIEW_RULES else rule.severity


def read_options(folder: Path, root: YamlMapping) -> Options:
    """Read the options from a validated policy. Its paths are relative to `folder`."""
    severities = root.get("severity") or {}
    for name in severities:
        if name not in RULES:
            raise unknown_name_error(name, f"unknown rule {name}", RULES)
    dbt = root.get("dbt") or {}
    return Options(
        exclude=[Glob(folder, text) for text in as_list(root.get("exclude"))],
        severities={str(name): str(value) for name, value in severities.items()},
        allows_suppressions=root.get("suppressions") != "forbid",
        placeholders=frozenset(map(str, as_list(root.get("placeholders")))),
        dbt=DbtOptions(
            variables=dbt.get("vars") or {},
            targets=tuple(map(str, as_list(dbt.get("targets")))),
            manifest=absolute(folder / dbt["manifest"]) if "manifest" in dbt else None,
        ),
        lifted=frozenset(map(str, as_list((root.get("guard") or {}).get("allow")))),
        variables=read_variables(root.get("variables")),
        sql_functions=_read_sql_functions(root.get("sql_functions")),
        max_rows=read_guard_count(root, "max_rows"),
        review=str(root.get("review", "warning")),
    )


def read_guard_count(root: YamlMapping, key: str) -> int | None:
    """Read a number under `guard`, or return None if the policy does not give it."""
    text = (root.get("guard") or {}).get(key)
    if text is None:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise text.place.error(f"{key} must be a whole number from 1 to 999999999")
    return int(text)


def _read_sql_functions(section: Any) -> dict[str, int | str]:
    if not isinstance(section, YamlMapping):
        return dict.fromkeys(map(str, as_list(section)), 1)
    functions: dict[str, int | str] = {}
    for name, argument in section.items():
        is_position = argument is None or (argument.isascii() and argument.isdecimal())
        functions[str(name)] = int((argument or "1")[:9]) if is_position else str(argument)
        if functions[str(name)] == 0:
            raise argument.place.error("arguments are counted from 1")
    return functions
