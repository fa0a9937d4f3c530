"""The keys under which the check of a dbt file, or of a program's source file, is remembered as a step.

After an edit, all models are rendered again, and all of a program is searched again. But the check of the SQL that
comes out is the same for most files. Each key holds the very values that this check is given.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from sqlpolicy.catalog.objects import Object, Relation
from sqlpolicy.lint.cache import pickling
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.programs.sources import SourceFile, SourceFiles

if TYPE_CHECKING:
    from sqlpolicy.lint.dbt.reading import RenderedFile


def policy_apart_from_models(policy: PolicyFile) -> bytes | None:
    """Digest a policy and its catalog, but only the names of its models. A file's key has the models that it uses.

    Return None if labels or row conditions let a verdict depend on other models than those.
    """
    roles = policy.checker.roles
    if roles.denies_labels or any(policy.checker.caller(role).rows for role in roles.names):
        return None
    models = {oid for models in policy.dbt_models for oid in models.published_oids}
    objects = [
        (item.oid, item.parent, item.name, item.noun) if item.oid in models else _described(item)
        for item in roles.catalog.all(Object)
        if item is not policy.empty.get(Object, item.oid)  # The policy's text says what an empty database has.
    ]
    dropped = [item.oid for item in policy.empty.all(Object) if not roles.catalog.get(Object, item.oid)]
    return pickling.fingerprint((policy.path, policy.document, policy.options, objects, dropped))


def rendered_file(rendered: RenderedFile, policy: PolicyFile) -> object:
    """Describe a dbt file's SQL and the tables that it finds. A table that is made for a role has any oid."""
    catalog = policy.checker.roles.catalog
    # Each of the hundreds of tests in a YAML file has the text of the whole file.
    texts = list(dict.fromkeys(rendering.text for renderings in rendered.renderings for rendering in renderings))
    sql = [
        [(texts.index(rendering.text), replace(rendering.rendered, dependencies=[])) for rendering in renderings]
        for renderings in rendered.renderings
    ]
    tables = [_addition(item, has_any_oid=not catalog.get(Object, item.oid)) for item in rendered.additions]
    return texts, sql, tables


@lru_cache(maxsize=4096)
def _addition(item: Object, *, has_any_oid: bool) -> object:
    """Many files use one table, and it may have hundreds of columns, so it is digested once."""
    described = _described(replace(item, oid=0) if has_any_oid and isinstance(item, Relation) else item)
    return pickling.fingerprint(described) or described


def _described(item: Object) -> object:
    """Where a table's values come from matters only to labels."""
    return pickling.fields_of(replace(item, fills=()) if isinstance(item, Relation) else item)


def files_reached(value: object, sources: SourceFiles, describe: Callable[[SourceFile], object]) -> list[object]:
    """Describe each source file that an offset in the value lies in. Every integer is taken for an offset."""
    bases = {sources.file_at(max(number, 0)).base for number in pickling.integers_in(value)}
    return [describe(sources.file_at(base)) for base in sorted(bases)]
