"""The files of a schema, in the order in which they run."""

from pathlib import Path

from sqlpolicy.paths import Glob, is_sql, natural, walk


def schema_files(glob: Glob) -> list[Path]:
    if glob.base.is_file():
        return [glob.base]
    found = walk(glob.base, lambda folder: not folder.name.startswith(".")) if glob.base.is_dir() else ()
    return sorted((path for path in found if is_sql(path.name) and glob.matches(path)), key=natural)
