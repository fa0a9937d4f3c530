"""Builds a policy from its YAML file, or from SQL."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpolicy import inputs
from sqlpolicy.analysis.engines import dialect_named, engine_for
from sqlpolicy.analysis.loader import ExternalObject
from sqlpolicy.catalog.builtins import VERSIONS
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.changes import ChangeLog
from sqlpolicy.catalog.objects import NO_PARENT, Object, Relation, Role
from sqlpolicy.errors import PolicyError, UnreadableError
from sqlpolicy.paths import Glob, absolute
from sqlpolicy.policy import declarations, declared_roles, defaults, document
from sqlpolicy.policy.checker import Checker
from sqlpolicy.policy.dbt.layout import Layouts
from sqlpolicy.policy.dbt.locating import project_layouts
from sqlpolicy.policy.document import YamlMapping, YamlString
from sqlpolicy.policy.file_roles import FileRoles, read_queries
from sqlpolicy.policy.migrations.discovery import FileFilter, is_dbt_properties, schema_files
from sqlpolicy.policy.migrations.schema import SchemaScripts
from sqlpolicy.policy.migrations.source import Source
from sqlpolicy.policy.named_columns import add_named_columns
from sqlpolicy.policy.names import role_name, single_name, unknown_name_error
from sqlpolicy.policy.options import Options, read_guard_count, read_options
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.replay import Build
from sqlpolicy.policy.roles import ImportedRoles
from sqlpolicy.policy.templates.variables import read_variables
from sqlpolicy.policy.unknown_names import naming_first_gap
from sqlpolicy.policy.validation import as_list, validate
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.tree import Name
from sqlpolicy.text import display_path, read_text

if TYPE_CHECKING:
    from sqlpolicy.policy.dbt.models import Models
    from sqlpolicy.policy.labels.annotations import Annotation


def from_sql(text: str, dialect: Dialect, version: int, search_path: Name | None, database: str | None) -> Checker:
    """Build a checker from DDL and GRANTs, whose roles have exactly the privileges that the text gives them."""
    if dialect.is_postgres and version not in VERSIONS:
        raise PolicyError(f"server_version must be a number from {VERSIONS[0]} to {VERSIONS[-1]}, not {version!r}")
    catalog = engine_for(dialect).empty_catalog(version, database or "")
    path = defaults.search_path(catalog) if search_path is None else search_path
    loader = engine_for(dialect).new_loader(catalog, path, exact=True)
    loader.load(text, "<sql>")
    return Checker(ImportedRoles(loader.finish(has_path=search_path is not None).flatten(), search_path))


def from_file(path: Path, text: str | None = None) -> PolicyFile:
    """Read a policy file and its schema. If `text` is given, it is used in place of the file's content."""
    try:
        return _read_policy(absolute(path), read_text(absolute(path)) if text is None else text)
    except UnreadableError as error:
        raise PolicyError(str(error)) from None


def with_edited_roles(policy: PolicyFile, text: str) -> PolicyFile | None:
    """Read a new text of a policy without replaying its schema. Raises PolicyError.

    Return None if more has changed than what the roles may do. The policy must then be read with `from_file`.
    """
    name = display_path(policy.path)
    root = validate(document.read(text, name), name)
    if {**root, "roles": list(root["roles"])} != {**policy.document, "roles": list(policy.document["roles"])}:
        return None
    catalog = policy.checker.roles.catalog
    if policy.dbt_models or any(table.has_unknown_columns for table in catalog.all(Relation)):
        return None  # The roles' column lists and search paths shape those tables.
    with naming_first_gap(policy.gaps):
        roles = _read_roles(catalog.fork(), root)
    # The other sections say the same as before, but their lines may have moved.
    coverage = FileRoles(policy.file_roles.schema, read_queries(policy.path.parent, root.get("queries")))
    options = read_options(policy.path.parent, root)
    return replace(policy, checker=Checker(roles), file_roles=coverage, options=options, document=root)


def with_trial_grants(policy: PolicyFile, text: str) -> PolicyFile:
    """Read a text that differs from a policy's only in `grants` and `deny`, to see what they allow. Raises PolicyError.

    The catalog keeps its oids, and gains the columns that the text names. dbt's models are not built again.
    """
    name = display_path(policy.path)
    root = validate(document.read(text, name), name)
    catalog = policy.checker.roles.catalog.fork()
    search_path = defaults.schema_names(catalog.dialect, root.get("search_path"))
    add_named_columns(catalog, root, search_path or defaults.search_path(catalog))
    return replace(policy, checker=Checker(_read_roles(catalog, root, policy.dbt_models)), document=root)


def _read_policy(path: Path, source: str) -> PolicyFile:
    name = display_path(path)
    root = validate(document.read(source, name), name)
    options = read_options(path.parent, root)
    dialect = _read_dialect(root)
    database = single_name(dialect.for_tables, root["database"]).name if "database" in root else ""
    empty = engine_for(dialect).empty_catalog(int(root.get("server_version", VERSIONS[-1])), database)
    entries = [entry if isinstance(entry, YamlMapping) else {"path": entry} for entry in as_list(root.get("schema"))]
    globs = [Glob(path.parent, entry["path"]) for entry in entries]
    coverage = FileRoles(globs, read_queries(path.parent, root.get("queries")))
    scripts = _read_schema(path.parent, root, entries, coverage, empty)
    search_path = defaults.schema_names(empty.dialect, root.get("search_path"))
    tables = declarations.declared_tables(dialect, root.get("tables", {}), search_path)
    functions = declarations.declared_functions(dialect, root.get("functions", ()), search_path)
    layouts = Layouts()
    sources = _listed_sources(scripts, layouts, empty, root, options)
    build = Build(empty, scripts, [*tables, *functions, *sources])
    loader, gaps = build.replay()
    with naming_first_gap(gaps):
        catalog = _add_declarations(loader.finish(has_path="search_path" in root).fork(), root, tables, sources, build)
        last_change = catalog.last_change
        dbt_models = []
        for layout in project_layouts(path.parent, root, coverage, layouts):
            from sqlpolicy.policy.dbt.loading import load_models
            from sqlpolicy.policy.dbt.publishing import publish

            dbt_models.append(load_models(layout, catalog, root, options.dbt, coverage))
            catalog = publish(dbt_models[-1])
        if tables or sources or dbt_models:
            add_named_columns(catalog, root, search_path or defaults.search_path(catalog))
        roles = _read_roles(catalog, root, dbt_models)
    _check_mapped_roles(roles, root, coverage)
    changes = ChangeLog(last_change, partial(roles.catalog.get, Object))
    return PolicyFile(
        path,
        Checker(roles),
        coverage,
        gaps,
        options,
        empty,
        scripts.files,
        root,
        build,
        changes,
        loader.account_statements,
        loader.unread_grants,
        loader.skipped_access,
        dbt_models,
    )


def _read_schema(
    folder: Path, root: YamlMapping, entries: Sequence[Mapping[str, Any]], coverage: FileRoles, empty: Catalog
) -> SchemaScripts:
    """Read the files of the entries under `schema`, whose globs are those of `coverage`. Included files join those."""
    scripts = SchemaScripts()
    # Outside PostgreSQL, teams seldom use the default schema, so the files run with the policy's search path.
    default_path = None if empty.dialect.is_postgres else root.get("search_path")
    for entry, glob in zip(entries, coverage.schema, strict=True):
        discovered = schema_files(glob, _file_filter(entry))
        if not discovered.files and not ("after" in entry and inputs.is_dir(glob.base)):
            raise _no_files_error(entry["path"], glob)
        source = Source(
            files=[file for file in discovered.files if coverage.is_schema(file) or not glob.matches(file)],
            dialect=empty.dialect,
            policy_folder=folder,
            search_path=defaults.schema_names(empty.dialect, entry.get("search_path", default_path)),
            variables={**read_variables(root.get("variables")), **read_variables(entry.get("variables"))},
            database=empty.database.name,
            failures_are_gaps=entry.get("on_error") == "gap",
        )
        scripts.add(source, discovered)
    # A file that another one includes is part of the schema too, wherever it is.
    included = [file for file in scripts.files if not coverage.is_schema(file) and not coverage.query_paths(file)]
    coverage.schema += [Glob(file.parent, file.name) for file in included]
    return scripts


def _listed_sources(
    scripts: SchemaScripts, layouts: Layouts, empty: Catalog, root: YamlMapping, options: Options
) -> list[ExternalObject]:
    """Return the dbt sources in the properties files that are under `schema`."""
    files = list(filter(is_dbt_properties, scripts.files))
    if not files:
        return []
    from sqlpolicy.policy.dbt.loading import listed_sources

    return list(listed_sources(files, layouts, empty, root, options.dbt))


def _file_filter(entry: Mapping[str, Any]) -> FileFilter:
    return FileFilter(entry.get("after", ""), tuple(as_list(entry.get("suffixes"))), tuple(as_list(entry.get("skip"))))


def _no_files_error(text: YamlString, glob: Glob) -> PolicyError:
    if inputs.exists(glob.base):
        return text.place.error(f"{text} holds no SQL files")
    siblings = inputs.list_folder(glob.base.parent) if inputs.is_dir(glob.base.parent) else ()
    known = [text.rstrip("/").removesuffix(glob.base.name) + name for name, _ in siblings]
    return unknown_name_error(text, f"{text} does not exist; paths are relative to the policy's folder", known)


def _add_declarations(
    catalog: Catalog,
    root: YamlMapping,
    tables: list[declarations.DeclaredTable],
    sources: list[ExternalObject],
    build: Build,
) -> Catalog:
    """Add `tables`, `functions`, the listed sources and the tools' history tables, and return the resulting catalog."""
    default_path = defaults.search_path(catalog)
    search_path = defaults.schema_names(catalog.dialect, root.get("search_path")) or default_path
    for table in tables:
        table.declare(catalog, search_path)
    for source in sources:
        if not source.find(catalog, search_path):
            source.create(catalog, search_path)
    for tool_table in build.tool_tables():
        tool_table.declare(catalog, default_path)
    declarations.declare_functions(catalog, root.get("functions", ()), search_path)
    if "tables" in root or "functions" in root or sources:  # Views may use them, so those are resolved again.
        return engine_for(catalog.dialect).new_loader(catalog, (), exact=False).finish(has_path=True).fork()
    return catalog


def _read_roles(
    catalog: Catalog, root: YamlMapping, dbt_models: Sequence["Models"] = ()
) -> declared_roles.DeclaredRoles:
    """Read the `roles` section."""
    for key in root["roles"]:  # Each role goes into the catalog, so that a checked script can name it.
        name = role_name(catalog.dialect, key)
        if not catalog.find(Role, NO_PARENT, name):
            catalog.put(Role(oid=catalog.new_oid(), name=name))
    catalog = catalog.flatten()
    search_path = declared_roles.search_path(catalog, root.get("search_path", ()))
    roles = declared_roles.DeclaredRoles(
        catalog,
        root["roles"],
        search_path,
        root.get("context"),
        root.get("labels"),
        partial(_dbt_annotations, dbt_models),
    )
    roles.min_group_size = read_guard_count(root, "min_group_size") or 1
    if root.get("glossary"):
        from sqlpolicy.policy.glossary import read_glossary

        roles.glossary = read_glossary(catalog, search_path, root["glossary"])
    return roles


def _dbt_annotations(dbt_models: Sequence["Models"]) -> Iterator["Annotation"]:
    for models in dbt_models:
        from sqlpolicy.policy.dbt.loading import annotations

        yield from annotations(models)


def _check_mapped_roles(roles: declared_roles.DeclaredRoles, root: YamlMapping, coverage: FileRoles) -> None:
    """Check that the policy has every role that `queries` names."""
    for mapping in coverage.queries:
        for role in mapping.roles:
            if roles.find(role) is None:
                raise unknown_name_error(role, f"unknown role {role}", root["roles"])


def _read_dialect(root: YamlMapping) -> Dialect:
    dialect = dialect_named(str(root.get("dialect", "postgres")))
    if "server_version" in root and not dialect.is_postgres:
        raise root.key("server_version").place.error("server_version is only for the dialect postgres")
    if "lower_case_table_names" in root and dialect.name not in ("mysql", "mariadb"):
        raise root.key("lower_case_table_names").place.error("lower_case_table_names is only for mysql and mariadb")
    if root.get("lower_case_table_names", "0") != "0":
        return replace(dialect, table_case=None, alias_case=None)
    return dialect
