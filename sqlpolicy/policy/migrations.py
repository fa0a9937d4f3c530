"""The files of a schema, in the order in which their migration tool runs them on an empty database."""

import re
from collections.abc import Iterator
from pathlib import Path

from sqlpolicy.errors import PolicyError
from sqlpolicy.paths import Glob, is_sql, natural, walk
from sqlpolicy.text import display_path, read_text

_FLYWAY = re.compile(r"([VUB])(\d+(?:[._]\d+)*)(?:__.*|\.\w+)|R__.*")
_DOWN_FILE = re.compile(r"(?:.*\.)?(?:down|undo|rollback)(?:\.\w+)|\d+\.undo\..*", re.I)
_DOWN_FOLDERS = frozenset(("down", "downs", "undo", "rollback", "rollbacks", "revert"))
_DOWN_ENDING = re.compile(r"(.*)([-_])(?:down|undo|rollback)", re.I)
_OTHER_CALLBACK = re.compile(r"(?:before|after)(?:Each)?(?:Undo|Clean|Repair|Info|Baseline|\w*Error).*")
"""Flyway runs these on other occasions than a migration that succeeds."""
_PROGRAM = re.compile(r"(?:V[\d._]+__|\d+_).*(?<!_test)\.(?:go|java|kt|py|js|ts|rb)")
_SECTION = re.compile(
    r"^[ \t]*--[ \t]*(?:(?:\+goose|\+migrate)[ \t]+(up|down|statementend)\b"
    r"|migrate:(up|down)\b|-- create above / drop below).*",
    re.I | re.M,
)
"""The marks of goose, sql-migrate, dbmate and tern. Those tools look for them line by line too."""
_PLAN = "sqitch.plan"


def schema_files(glob: Glob) -> tuple[list[Path], list[Path]]:
    """The SQL files, and the migrations that are programs."""
    if glob.base.is_file():
        return (list(_planned(glob.base)) if glob.base.name == _PLAN else [glob.base]), []
    if not glob.base.is_dir():
        return [], []
    top = glob.base / "migrations" if not glob.pattern and _is_a_tools_home(glob.base) else glob.base
    found = sorted(walk(top, lambda folder: not folder.name.startswith(".")), key=natural)
    files = [path for path in found if is_sql(path.name) and glob.matches(path) and not _is_down(path, top)]
    for plan in filter(Path.is_file, (top.parent / _PLAN, *(path for path in found if path.name == _PLAN))):
        own = {
            path for path in files if any(path.is_relative_to(plan.parent / e) for e in ("deploy", "revert", "verify"))
        }
        files = [path for path in files if path not in own] + [path for path in _planned(plan) if path in own]
    return _as_flyway_runs(files), [path for path in found if _is_program(path)]


def _is_a_tools_home(folder: Path) -> bool:
    """Beside its migrations, such a folder has seeds, queries or a dump of their result."""
    if not (folder / "migrations").is_dir():
        return False
    dump = folder / "schema.sql"
    is_dbmate = dump.is_file() and b"schema_migrations" in dump.read_bytes()
    return is_dbmate or folder.name == "supabase" or (folder / "schema.prisma").is_file()


def _is_down(path: Path, top: Path) -> bool:
    if _DOWN_FILE.fullmatch(path.name) or _OTHER_CALLBACK.fullmatch(path.name):
        return True
    if ending := _DOWN_ENDING.fullmatch(path.stem):
        return any(path.with_stem(stem).exists() for stem in (ending[1] or "_", f"{ending[1]}{ending[2]}up"))
    return not _DOWN_FOLDERS.isdisjoint(part.lower() for part in path.relative_to(top).parts)


def _is_program(path: Path) -> bool:
    is_alembics = path.parent.name == "versions" and path.suffix == ".py" and path.stem != "__init__"
    return is_alembics or bool(_PROGRAM.fullmatch(path.name))


def _as_flyway_runs(files: list[Path]) -> list[Path]:
    """By version whatever the folder, from the last baseline on, without undo files, and the repeatable ones last."""
    versions: dict[str, list[tuple[list[int], Path]]] = {"V": [], "U": [], "B": []}
    before, after = [], []
    for path in files:
        found = _FLYWAY.fullmatch(path.name)
        if found and found[1]:
            versions[found[1]].append(([int(part[:99]) for part in re.split("[._]", found[2])], path))
        elif found or path.name.startswith("afterMigrate"):
            after.append(path)
        else:
            before.append(path)
    if not versions["V"] and not after:
        return files
    baseline = sorted(versions["B"])[-1:]
    later = [each for each in sorted(versions["V"]) if not baseline or each[0] > baseline[0][0]]
    return [*before, *(path for _, path in baseline + later), *sorted(after, key=lambda path: path.name)]


def _planned(plan: Path) -> Iterator[Path]:
    """The deploy scripts of a sqitch plan. A change that is reworked later keeps its old script under a tag's name."""
    lines = enumerate(read_text(plan).splitlines(), 1)
    entries = [
        (n, words[0]) for n, line in lines if (words := line.strip().lstrip("+").split()) and words[0][0] not in "%#"
    ]
    for index, (number, name) in enumerate(entries):
        if name.startswith("@"):
            continue
        later = [each for _, each in entries[index + 1 :]]
        names = [name + tag for tag in later[: later.index(name)] if tag.startswith("@")] if name in later else [name]
        found = next(filter(Path.is_file, (plan.parent / "deploy" / f"{each}.sql" for each in names)), None)
        if not found:
            raise PolicyError(f"{display_path(plan)}:{number}: the change {name} has no script in deploy/")
        yield found


def forward(text: str) -> str:
    """The text without its down sections. Every line keeps its number."""
    marks = list(_SECTION.finditer(text))
    if all((mark[1] or mark[2] or "").lower() == "down" for mark in marks):  # each tool that has one has both
        return text
    parts, done, is_up = [], 0, True
    for mark in (*marks, None):
        section = text[done : mark.start() if mark else len(text)]
        parts.append(section if is_up else "\n" * section.count("\n"))
        if mark:
            word, done = (mark[1] or mark[2] or "down").lower(), mark.end()
            is_up = is_up if word == "statementend" else word == "up"
            parts.append(";")  # a section's last statement needs none of its own
    return "".join(parts)


def platform(files: list[Path]) -> str:
    """The DDL of what a hosted database has before the first migration."""
    if any(path.parent.parts[-2:] == ("supabase", "migrations") for path in files):
        return (Path(__file__).parent / "supabase.ddl").read_text(encoding="utf-8")
    return ""
