"""Builds a policy from its YAML file, or from SQL."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sqlpolicy.catalog.builtins import VERSIONS, new_database
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Role, Schema
from sqlpolicy.errors import PolicyError, SqlPolicyError
from sqlpolicy.paths import Glob, absolute
from sqlpolicy.policy import declarations, defaults, document, written
from sqlpolicy.policy.checker import Checker
from sqlpolicy.policy.coverage import Coverage, read_queries
from sqlpolicy.policy.document import Table, Text
from sqlpolicy.policy.migrations import schema_files
from sqlpolicy.policy.names import unmatched, word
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


def from_sql(text: str, version: int, search_path: Name | None, database: str | None) -> Checker:
    if version not in VERSIONS:
        raise PolicyError(f"server_version must be a number from {VERSIONS[0]} to {VERSIONS[-1]}, not {version!r}")
    catalog = new_database(version).fork()
    catalog.put(replace(catalog.database, name=database or ""))
    loader = Loader(catalog, defaults.search_path(catalog) if search_path is None else search_path, exact=True)
    loader.load(text, "<sql>")
    return Checker(ImportedRoles(loader.catalog.flatten(), search_path))


def from_file(path: Path) -> PolicyFile:
    path = absolute(path)
    name = display_path(path)
    root = validate(document.read(_read(path), name), name)
    catalog = new_database(int(root.get("server_version", VERSIONS[-1]))).fork()
    if "database" in root:
        catalog.put(replace(catalog.database, name=word(catalog.dialect, root["database"]).name))
    sources = [each if isinstance(each, Table) else {"path": each} for each in listed(root.get("schema"))]
    globs = [Glob(path.parent, each["path"]) for each in sources]
    coverage = Coverage(globs, read_queries(path.parent, root.get("queries")))
    catalog, gaps = _replay(catalog, sources, coverage)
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
    return PolicyFile(path, Checker(roles), coverage, gaps)


def _read(path: Path) -> str:
    try:
        return read_text(path)
    except SqlPolicyError as error:
        raise PolicyError(str(error)) from None


def _names(catalog: Catalog, value: Any) -> Name:
    return tuple(word(catalog.dialect, each).name for each in listed(value))


def _replay(catalog: Catalog, sources: list[Any], coverage: Coverage) -> tuple[Catalog, list[Gap]]:
    gaps: list[Gap] = []
    done: set[Path] = set()
    for source, glob in zip(sources, coverage.schema, strict=True):
        chosen = _names(catalog, source.get("search_path"))
        for name in chosen:  # as migration tools do with the schema that they are told to use
            if name != "$user" and not catalog.find(Schema, 0, name):
                catalog.put(Schema(oid=catalog.new_oid(), name=name))
        for file in _files(source["path"], glob):
            if file not in done and coverage.is_schema(file):
                done.add(file)
                loader = Loader(catalog, chosen or defaults.search_path(catalog), exact=False)
                gaps += loader.load(_read(file), display_path(file))
                catalog = loader.catalog
    return catalog.fork(), gaps


def _files(text: Text, glob: Glob) -> list[Path]:
    if found := schema_files(glob):
        return found
    if glob.base.exists():
        raise text.place.error(f"{text} holds no SQL files")
    beside = glob.base.parent.iterdir() if glob.base.parent.is_dir() else ()
    known = [text.rstrip("/").removesuffix(glob.base.name) + each.name for each in beside]
    raise unmatched(text, f"{text} does not exist; paths are relative to the policy's folder", known)
