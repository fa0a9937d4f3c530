"""Chooses the YAML files of a dbt project that have SQL to check: run hooks, generic tests and snapshots."""

from collections.abc import Iterator
from pathlib import Path

from sqlpolicy.policy.dbt.layout import PROJECT_FILE
from sqlpolicy.policy.file_roles import QueryPath
from sqlpolicy.policy.policy_file import PolicyFile


def files_with_sql(policy: PolicyFile) -> Iterator[tuple[Path, list[QueryPath]]]:
    """Yield each file with the entries under `queries` that cover it.

    The hooks in dbt_project.yml run with every invocation, so each entry that covers a model covers them too.
    """
    for models in policy.dbt_models:
        for path in models.yaml_files:
            covered = [path, *models.model_files] if path == models.root / PROJECT_FILE else [path]
            mappings = (mapping for file in covered for mapping in policy.file_roles.query_paths(file))
            if not any(glob.matches(path) for glob in policy.options.exclude):
                yield path, list({id(mapping): mapping for mapping in mappings}.values())
