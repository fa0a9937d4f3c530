"""Gives the SQL of a dbt project's files as one role runs it, with the tables that this role finds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sqlpolicy.analysis.record import StatementKind
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Object, Relation, Schema
from sqlpolicy.lint.dbt.holes import read_rendered
from sqlpolicy.lint.extract import script
from sqlpolicy.lint.extract.document import Document, ExtractedStatement
from sqlpolicy.lint.extract.jinja_comments import suppress_by_jinja_comments
from sqlpolicy.lint.extract.style import PlaceholderStyle
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.dbt.layout import Layout
from sqlpolicy.policy.dbt.loading import load_models
from sqlpolicy.policy.dbt.models import Rendering
from sqlpolicy.policy.dbt.nodes import Kind, Node
from sqlpolicy.policy.dbt.parsing import PackedSql
from sqlpolicy.policy.dbt.unknowns import MARKER
from sqlpolicy.policy.declared_roles import DeclaredRoles
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.problems import Problem
from sqlpolicy.snippet import Snippet
from sqlpolicy.sql.tree import Name

_ONLY_A_TAG = re.compile(rb"""["']?(\{\{[^{}]*\}\})["']?\s*""")


class RenderedFile(NamedTuple):
    """All that the check of a file takes from its dbt project."""

    renderings: list[list[Rendering]]
    """For each of the file's nodes, its own SQL, and then that of the unmapped models which it runs."""
    catalog: Catalog
    additions: list[Object]
    """What `catalog` has beyond the policy's catalog without the models."""


class ModelReader:
    """Reads the files of one project for one role.

    The role may read all of a model that it builds. For any other, the policy's grants count once the schema has the
    model's table or the policy mentions it.
    """

    def __init__(self, policy: PolicyFile, layout: Layout, caller: Caller) -> None:
        self.policy = policy
        self.layout = layout
        self.caller = caller
        loaded = next((models for models in policy.dbt_models if models.root == layout.root), None)
        self.models = loaded or load_models(
            layout, caller.catalog, policy.document, policy.options.dbt, policy.file_roles
        )
        self.project = self.models.project
        self.style = PlaceholderStyle(frozenset(("none",)), dialect=caller.catalog.dialect)
        self._own_tables: dict[Node, Relation] = {}

    def render(self, path: Path, data: bytes) -> RenderedFile:
        """Return the SQL of a file whose content is `data`, and a catalog with the tables that it refers to."""
        text = data.decode()
        renderings = []
        used: dict[Node, None] = {}
        for node in self.project.nodes_in(path):
            run = self._with_unmapped_upstream(node, self._rendering(node, text))
            renderings.append([rendering for _, rendering in run])
            for other, rendering in run:
                used |= dict.fromkeys(self.models.upstream([other, *rendering.rendered.dependencies]))
        catalog = self._catalog(list(used))
        if self.models.published_oids:
            words = {word for run in renderings for rendering in run for word in rendering.words()}
            for node in self.models.named_directly(words):
                self._add_under_its_own_name(catalog, node)
        additions = [added for _, added in catalog.changes_since(self._base_catalog) if added]
        return RenderedFile(renderings, catalog, additions)

    def parse(self, rendered: RenderedFile, data: bytes) -> Document:
        """The cache relies on this using nothing of the project but what `rendered` has."""
        document = Document()
        for rendering, *others in rendered.renderings:
            own = self._document(rendering)
            document.add(own)
            for other in others:
                document.queries += _reported_at_first_ref(self._document(other), data, own)
        suppress_by_jinja_comments(Snippet(data), document)
        return document

    # Who builds what

    def _mapped_roles(self, node: Node) -> set[str]:
        mappings = self.policy.file_roles.query_paths(node.place.path)
        return {self.caller.roles.require(role) for mapping in mappings for role in mapping.roles}

    def _is_mapped(self, node: Node) -> bool:
        return self.caller.names[0] in self._mapped_roles(node)

    def _builds(self, node: Node) -> bool:
        roles = self._mapped_roles(node)
        return self.caller.names[0] in roles if roles else self._runs_dbt

    @cached_property
    def _runs_dbt(self) -> bool:
        """Whether this role builds the nodes that are mapped to no role: it builds some model, or no role does."""
        roles = {role for node in self.project.nodes if node.kind is not Kind.SEED for role in self._mapped_roles(node)}
        is_mapped = any(self.caller.roles.find(role) == self.caller.names[0] for role in self._all_mapped_roles())
        return self.caller.names[0] in roles or not (roles or is_mapped)

    def _all_mapped_roles(self) -> Iterator[str]:
        return (role for mapping in self.policy.file_roles.queries for role in mapping.roles)

    @cached_property
    def _mentioned_oids(self) -> set[int]:
        """The objects that some role is granted or denied. With labels to deny, that may be any relation."""
        roles = self.caller.roles
        assert isinstance(roles, DeclaredRoles)
        if any(role and role.get("deny_labels") for role in self.policy.document["roles"].values()):
            return self.models.published_oids
        return {entry.target.oid for role in roles.roles.values() for entry in (*role.grants, *role.denials)}

    def _real_name(self, node: Node) -> Name | None:
        """Return the name of the table whose grants count when this role refers to a node, or None if none do."""
        models = self.models
        if not models.has_table(node) or models.is_ephemeral(node):
            return None
        roles = self._mapped_roles(node)
        is_own = self._builds(node)
        if is_own and node.kind is not Kind.SEED:
            return None
        name = models.published_name(node)
        is_in_schema = models.catalog.get(Relation, models.oid(node)) is not None
        if name and (is_in_schema or (not is_own and models.oid(node) in self._mentioned_oids)):
            return name
        if roles or node.kind is Kind.SEED:  # The schema may have the table elsewhere than where dbt seems to put it.
            return models.schema_table_name(node.name)
        return None

    def _with_unmapped_upstream(self, node: Node, rendering: Rendering) -> list[tuple[Node, Rendering]]:
        """Return the node, and the models before it that this role runs although they are not mapped to it."""
        found = [(node, rendering)]
        seen = {node}
        for _, current in found:
            for other in self.models.upstream(current.rendered.dependencies):
                if other not in seen and self._runs_unmapped(other):
                    seen.add(other)
                    found.append((other, self._rendering(other)))
        return found

    def _runs_unmapped(self, node: Node) -> bool:
        """Whether a model belongs to a package, or is ephemeral and not mapped to this role."""
        if node.kind is Kind.SEED or self._real_name(node):
            return False
        is_from_a_package = node.package != self.layout.name and not self._is_mapped(node)
        return is_from_a_package or (self.models.is_ephemeral(node) and not self._is_mapped(node))

    # SQL

    def _rendering(self, node: Node, text: str | None = None) -> Rendering:
        """Return a node's SQL. It is rendered again for this role if it refers to tables whose grants count."""
        if self.models.has_table(node):
            self.models.table(node)
        rendering = self.models.rendering(node, text)
        if not any(map(self._real_name, self.models.upstream(rendering.rendered.dependencies))):
            return rendering
        rendered = self.models.render(
            node, rendering.text, lambda other: None if other is node else self._real_name(other)
        )
        return replace(rendering, rendered=rendered, parsed={})

    def _document(self, rendering: Rendering) -> Document:
        rendered = rendering.rendered
        document = Document()
        for variant in rendered.variants:
            own = self._read_variant(variant.sql, rendering.parsed.get(variant.sql.data))
            for extracted in own.statements:
                extracted.condition = " and ".join(variant.assumptions)
                extracted.has_holes |= variant.is_combination  # What it reads counts, but it need not be valid.
                extracted.has_holes |= bool(rendered.problem and variant.assumptions)  # The cause is reported below.
            document.add(own)
        document.queries += self._hook_queries(rendered.statements)
        if rendered.problem and rendering.is_from_yaml:
            document.queries.append([_refusal_in_yaml(rendered.problem, rendering.text.encode())])
        elif rendered.problem:
            source = Snippet(rendering.text.encode())
            refusal = ExtractedStatement.refused(rendered.problem, source)
            refusal.suppressions = document.suppressions or script.read(source, self.style).suppressions
            document = Document([*document.queries, [refusal]], refusal.suppressions)
        return document

    def _read_variant(self, sql: Snippet, packed: PackedSql | None) -> Document:
        """Use the statement that was parsed for the model's columns, unless the text may have suppressions or holes."""
        if packed is None or b"sqlpolicy" in sql.data.lower() or MARKER.search(sql.data):
            return read_rendered(sql, self.style, self.caller)
        (parsed,) = packed.statements()
        start = parsed.statement.start
        statement = replace(parsed.statement, start=0, base=-start)
        return Document([[ExtractedStatement(statement, sql.part(start, parsed.end))]])

    def _hook_queries(self, hooks: Sequence[Snippet]) -> list[list[ExtractedStatement]]:
        """Read hooks, but leave out their GRANTs, because the roles that a hook grants to need not be the policy's."""
        documents = (read_rendered(hook, self.style, self.caller) for hook in hooks)
        statements = [extracted for document in documents for extracted in document.statements]
        kind_of = self.caller.engine.kind_of
        return [[extracted] for extracted in statements if kind_of(extracted.statement) is not StatementKind.GRANT]

    # Tables

    @cached_property
    def _base_catalog(self) -> Catalog:
        """The policy's catalog without the models. Each file gets those that it names."""
        catalog = self.caller.catalog.fork()
        for oid in self.models.published_oids:
            catalog.remove(oid)
        return catalog.flatten()

    def _catalog(self, nodes: Sequence[Node]) -> Catalog:
        tables = list(map(self._own_table, nodes))
        catalog = self._base_catalog.fork()
        catalog.next_oid = max(catalog.next_oid, self.models.catalog.next_oid)
        for added in self.models.additions():
            if not catalog.get(type(added), added.oid):
                catalog.put(added)
        for schema in self.models.private_schemas:
            catalog.put(replace(schema, owner=self.caller.settings.rights.role))
        for node, table in zip(nodes, tables, strict=True):
            catalog.put(table)
            if self._real_name(node) and (published := self.caller.catalog.get(Relation, self.models.oid(node))):
                catalog.put(published)
        return catalog

    def _add_under_its_own_name(self, catalog: Catalog, node: Node) -> None:
        """Add a model that the SQL may name without `ref`, unless it could hide a table of the schema."""
        oid = self.models.oid(node)
        if oid not in self.models.published_oids:
            return
        table = self.caller.catalog.existing(Relation, oid)
        if table.parent in self.caller.path.searched and self.models.schema.tables_named(table.name):
            return
        if not self._builds(node):
            catalog.put(table)
            return
        owner = self.caller.settings.rights.role
        catalog.put(replace(table, oid=self.models.new_oid(), owner=owner, fills=()))
        catalog.put(replace(catalog.existing(Schema, table.parent), owner=owner))

    def _own_table(self, node: Node) -> Relation:
        """Return a node's private relation as a table that this role owns, and that no line of the policy is about."""
        if node not in self._own_tables:
            table = self.models.table(node)
            self._own_tables[node] = replace(table, oid=self.models.new_oid(), owner=self.caller.settings.rights.role)
        return self._own_tables[node]


def _refusal_in_yaml(problem: Problem, data: bytes) -> ExtractedStatement:
    """Only the problem's line stands for the statement. A file may have hundreds of tests, and is no SQL to scan."""
    at = max(problem.at, 0)
    line = data[at:].partition(b"\n")[0]
    if tag := _ONLY_A_TAG.fullmatch(line):  # As a YAML string all of it would be masked, even the name of a macro.
        at += tag.start(1)
        line = tag[1]
    return ExtractedStatement.refused(replace(problem, at=0), Snippet(data).part(at, at + len(line)))


def _reported_at_first_ref(other: Document, data: bytes, own: Document) -> list[list[ExtractedStatement]]:
    """Return the statements of another model, placed at the first `ref` in a file and under its suppressions."""
    at = max(data.find(b"ref"), 0)
    return [
        [replace(statement, snippet=Snippet.at(statement.snippet.data, at), suppressions=own.suppressions)]
        for statement in other.statements
    ]
