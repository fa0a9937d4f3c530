"""Reads the adapter, the database and the schema from a profiles.yml in a dbt project, and nothing else from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from jinja2 import TemplateError, nodes
from jinja2.sandbox import SandboxedEnvironment

from sqlpolicy import inputs
from sqlpolicy.policy.dbt.layout import Layout
from sqlpolicy.policy.dbt.yaml_files import read_yaml

PROFILES_FILE = "profiles.yml"
_FOLDERS = (".", "profiles", "profile", ".dbt", "config")
_DATABASE_KEYS = ("database", "dbname", "project", "catalog")
_SCHEMA_KEYS = ("schema", "dataset")


class Profile(NamedTuple):
    """One target of a profile. A value that only the environment gives is empty."""

    path: Path
    target: str
    adapter: str
    database: str
    schema: str


def find_profile(layout: Layout, targets: Sequence[str], variables: Mapping[str, Any]) -> Profile | None:
    """Return the project's profile, if the file is beside dbt_project.yml or in a usual folder there."""
    paths = (layout.root / folder / PROFILES_FILE for folder in _FOLDERS)
    profiles = (read_profile(path, layout, targets, variables) for path in paths if inputs.is_file(path))
    return next(filter(None, profiles), None)


def read_profile(path: Path, layout: Layout, targets: Sequence[str], variables: Mapping[str, Any]) -> Profile | None:
    """Return the first of `targets` that the project's profile has, or else prod, or else the profile's default."""
    profile = read_yaml(path).get(_value(layout.settings.get("profile"), variables))
    if not isinstance(profile, dict) or not isinstance(profile.get("outputs"), dict):
        return None
    outputs = {str(name): output for name, output in profile["outputs"].items() if isinstance(output, dict)}
    preferred = (*targets, "prod", "production", _value(profile.get("target"), variables), *outputs)
    target = next((name for name in preferred if name in outputs), None)
    if target is None:
        return None

    def setting(*keys: str) -> str:
        return next((_value(outputs[target][key], variables) for key in keys if key in outputs[target]), "")

    database, schema = setting(*_DATABASE_KEYS), setting(*_SCHEMA_KEYS)
    if setting("type") == "duckdb":  # It names the database after its file.
        file = PurePath(setting("path").partition("?")[0].rpartition(":")[2])
        return Profile(path, target, "duckdb", database or file.stem, schema or "main")
    return Profile(path, target, setting("type"), database, schema)


def _value(setting: object, variables: Mapping[str, Any]) -> str:
    """Return a setting that is plain text, or text with calls of `env_var` whose values are known. Otherwise ""."""
    if not isinstance(setting, str | int):
        return ""
    try:
        template = SandboxedEnvironment().parse(str(setting))
    except (TemplateError, RecursionError):
        return ""
    if not all(isinstance(node, nodes.Output) for node in template.body):
        return ""
    parts = [_part(node, variables) for output in template.body for node in output.iter_child_nodes()]
    return "" if None in parts else "".join(filter(None, parts))


def _part(node: nodes.Node, variables: Mapping[str, Any]) -> str | None:
    if isinstance(node, nodes.TemplateData):
        return node.data
    if isinstance(node, nodes.Filter) and node.name == "as_text" and node.node:
        return _part(node.node, variables)
    if not (isinstance(node, nodes.Call) and node.node == nodes.Name("env_var", "load")):
        return None
    arguments = [str(argument.value) for argument in node.args if isinstance(argument, nodes.Const)]
    if not arguments or len(arguments) < len(node.args):
        return None
    if arguments[0] in variables:
        return str(variables[arguments[0]])
    return arguments[1] if len(arguments) > 1 else None
