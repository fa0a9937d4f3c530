"""Builds a policy from its YAML file, or from SQL."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sqlpolicy.catalog.builtins import VERSIONS, new_database
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Role
from sqlpolicy.errors import PolicyError, UnreadableError
from sqlpolicy.paths import Glob, absolute
from sqlpolicy.policy import declarations, defaults, document, written
from sqlpolicy.policy.checker import Checker
from sqlpolicy.policy.coverage import Coverage, read_queries
from sqlpolicy.policy.document import Table
from sqlpolicy.policy.names import unmatched, word
from sqlpolicy.policy.options import Options, read_options
from sqlpolicy.policy.replay import replay
from sqlpolicy.policy.roles import ImportedRoles
from sqlpolicy.policy.validation import listed, validate
from sqlpolicy.script.loader import Gap, Loader
from sqlpolicy.sql.tree import Name
from sqlpolicy.text import display_path, read_text


@dataclass(slots=True)
class PolicyFile:
    path: Path
    checker: Checker
    coverage: Coverage
    gaps: list[Gap]
    options: Options


def from_sql(text: str, version: int, search_path: Name | None, database: str | None) -> Checker:
    if version not in VERSIONS:
        raise PolicyError(f"server_version must be a number from {VERSIONS[0]} to {VERSIONS[-1]}, not {version!r}")
    catalog = new_database(version).fork()
    catalog.put(replace(catalog.database, name=database or ""))
    loader = Loader(catalog, defaults.search_path(catalog) if search_path is None else search_path, exact=True)
    loader.load(text, "<sql>")
    return Checker(ImportedRoles(loader.catalog.flatten(), search_path))


def from_file(path: Path) -> PolicyFile:
    try:
        return _from_file(absolute(path))
    except UnreadableError as error:
        raise PolicyError(str(error)) from None


def _from_file(path: Path) -> PolicyFile:
    name = display_path(path)
    root = validate(document.read(read_text(path), name), name)
    options = read_options(path.parent, root)
    catalog = new_database(int(root.get("server_version", VERSIONS[-1]))).fork()
    if "database" in root:
        catalog.put(replace(catalog.database, name=word(catalog.dialect, root["database"]).name))
    sources = [each if isinstance(each, Table) else {"path": each} for each in listed(root.get("schema"))]
    globs = [Glob(path.parent, each["path"]) for each in sources]
    coverage = Coverage(globs, read_queries(path.parent, root.get("queries")))
    searched = [_names(catalog, each.get("search_path")) for each in sources]
    catalog, gaps = replay(catalog, [each["path"] for each in sources], searched, coverage)
    home = _names(catalog, root.get("search_path")) or defaults.search_path(catalog)
    declarations.declare_tables(catalog, root.get("tables", {}), home)
    declarations.declare_functions(catalog, root.get("functions", ()), home)
    for key in root["roles"]:  # so that a checked script can name them
        if not catalog.find(Role, 0, role := word(catalog.dialect, key).name):
            catalog.put(Role(oid=catalog.new_oid(), name=role))
    catalog = catalog.flatten()
    roles = written.WrittenRoles(catalog, root["roles"], written.search_path(catalog, root.get("search_path", ())))
    for text in (role for mapping in coverage.queries for role in mapping.roles):
        if roles.find(text) is None:
            raise unmatched(text, f"unknown role {text}", root["roles"])
    return PolicyFile(path, Checker(roles), coverage, gaps, options)


def _names(catalog: Catalog, value: Any) -> Name:
    return tuple(word(catalog.dialect, each).name for each in listed(value))
