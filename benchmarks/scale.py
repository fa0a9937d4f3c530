"""Time `sqlpolicy lint`, with its cache and without: python -m benchmarks.scale [--release PROGRAM] [PART...]

Each figure is that of a whole process with its workers. Install the package as users do, not in editable mode: without
compiled modules the start takes much longer. `--repository FOLDER FILE` times a copy of a project of your own, in which
an empty line is added to FILE.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random
from shutil import copytree
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
TABLES = 2000
PYTHON = (sys.executable, "-I")
SQLPOLICY = (*PYTHON, "-m", "sqlpolicy")
LINT = (*SQLPOLICY, "lint")
POLICY = """\
version: 1
schema: [schema.sql]
roles:
  app:
    grants: {"*": [select]}
    deny: {"*": {select: [secret]}}
queries:
  - {paths: [q], role: app}
"""
REPORT = """\
-- The busiest groups of the month.
WITH recent AS (
    SELECT a.id, a.label, a.amount
    FROM t{0} AS a
    WHERE a.created_at > now() - INTERVAL '30 days'
)

SELECT r.label, b.{2}, count(*) AS n, sum(r.amount) AS total
FROM recent AS r
INNER JOIN t{1} AS b ON r.id = b.parent_id
GROUP BY r.label, b.{2}
ORDER BY total DESC
LIMIT 10;
"""
# On Linux, a process starts with the peak memory of the one that it was forked from. So a small one starts it.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, time.perf_counter() - start, megabytes)
"""


class Cost(NamedTuple):
    cpu: float
    elapsed: float
    megabytes: float
    """The peak of the largest process."""

    def __str__(self):
        return f"{self.cpu:.2f} s of CPU, {self.elapsed:.2f} s elapsed, {self.megabytes:.0f} MB"


def pick_column(rng):
    """Return a column name, which is the denied one in one query out of ten."""
    return "secret" if rng.random() < 0.1 else "label"


def write_repository(folder, files=0, records=0):
    """Write a project with that many query files and that many records in a query log. Return its folder."""
    rng = Random(0)
    (folder / "q").mkdir(parents=True)
    (folder / "sqlpolicy.yaml").write_text(POLICY)
    columns = "id serial PRIMARY KEY, parent_id int, label text, amount numeric, secret text, created_at timestamptz"
    (folder / "schema.sql").write_text("".join(f"CREATE TABLE t{number} ({columns});\n" for number in range(TABLES)))
    for number in range(files):
        (folder / f"q/{number}.sql").write_text(REPORT.format(*rng.sample(range(TABLES), 2), pick_column(rng)))
    if records:
        with (folder / "q/log.jsonl").open("w") as log:
            for number in range(records):
                sql = f"SELECT {pick_column(rng)} FROM t{rng.randrange(TABLES)} WHERE id = {number}"
                print(json.dumps({"question": "Which one?", "sql": sql}), file=log)
    return folder


def commit_all(folder):
    """Make the folder a git repository with one commit."""
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *identity, *command], cwd=folder, check=True)


def measure(folder, *command, cache=None, edited=None, rounds=1):
    """Return the cost of the cheapest round. Without `cache`, each starts with an empty one.

    Before each round, a line is added to the file `edited`.
    """
    costs = []
    for _ in range(rounds):
        if edited:
            with (folder / edited).open("a") as file:
                file.write("\n")
        with TemporaryDirectory() as empty:
            environment = os.environ | {"XDG_CACHE_HOME": str(cache or empty)}
            launcher = (*PYTHON, "-S", "-c", LAUNCHER, *command)
            code, *figures = subprocess.check_output(launcher, cwd=folder, env=environment).split()
        if int(code) not in (0, 1):
            sys.exit(f"{' '.join(command)} failed")
        costs.append(Cost(*map(float, figures)))
    return min(costs)


def time_example(root, _arguments):
    for part in ("policies", "examples"):
        copytree(ROOT / part, root / "small" / part)
    imports_only = measure(root, *PYTHON, "-c", "import postgast, yaml", rounds=15)
    for title, cache in (("first", None), ("cached", mkdtemp(dir=root))):
        cost = measure(root / "small", *LINT, cache=cache, rounds=15)
        print(f"the example, {title}: {cost}; {cost.cpu / imports_only.cpu:.1f} x importing postgast and yaml")


def time_files(root, arguments):
    costs = {}
    for files in (1, 1000, 10_000):
        costs[files] = measure(write_repository(root / str(files), files=files), *LINT, "--no-cache", rounds=3)
        print(f"{files:,} files, no cache: {costs[files]}")
        if files > 1:
            print(f"  {(costs[files].cpu - costs[1].cpu) / (files - 1) * 1000:.2f} ms of CPU for each further file")
    time_cache(root, root / "10000", "q/0.sql", arguments.release)


def time_cache(root, folder, edited, release):
    """Time the runs of a working day, each beside the same command without a cache, or else beside the release."""
    other, other_name = ((release, "lint"), "the release") if release else ((*LINT, "--no-cache"), "--no-cache")
    whole = measure(folder, *other, rounds=3)
    one_file = measure(folder, *other, edited, rounds=3)
    print(f"{other_name}: {whole}; on one file: {one_file}")
    cache = mkdtemp(dir=root)
    measure(folder, *LINT, cache=cache)
    for title, cost, reference in (
        ("first lint", measure(folder, *LINT, rounds=3), whole),
        ("no change", measure(folder, *LINT, cache=cache, rounds=3), whole),
        ("after one edit", measure(folder, *LINT, cache=cache, edited=edited, rounds=3), whole),
        ("only the edited file", measure(folder, *LINT, edited, cache=cache, edited=edited, rounds=3), one_file),
    ):
        print(f"{title}: {cost}; {reference.cpu / cost.cpu:.1f} x as fast as {other_name}")
    print(f"the cache takes {sum(path.stat().st_size for path in Path(cache).rglob('*')) / 2**20:.1f} MB")


def time_grants(root, arguments):
    """Time the commands that work on all the tables."""
    folder = write_repository(root / "grants", files=10_000)
    commit_all(folder)

    def compare(title, *command):
        cost = measure(folder, *SQLPOLICY, *command, rounds=3)
        print(f"{title}: {cost}")
        if arguments.release:
            released = measure(folder, arguments.release, *command, rounds=3)
            print(f"  the release: {released}; {released.cpu / cost.cpu:.1f} x as long")

    compare("export", "export")
    compare("drift", "drift")
    (folder / "q/0.sql").write_text("SELECT 1")
    compare("diff, after a change to a query", "diff", "HEAD")
    with (folder / "schema.sql").open("a") as schema:
        schema.write("CREATE TABLE added (id int, secret text);\n")
    compare("diff, after a change to the schema", "diff", "HEAD")


def time_sqlfluff(root, _arguments):
    folder = write_repository(root / "fluff", files=1000)
    own = measure(folder, *LINT, "--no-cache", rounds=3)
    fluff = measure(folder, *PYTHON, "-m", "sqlfluff", "lint", "--dialect", "postgres", "--processes", "0", "q")
    print(f"sqlfluff on 1,000 files, on every core: {fluff}; {fluff.elapsed / own.elapsed:.0f} x as long")


def time_logs(root, _arguments):
    for records in (100_000, 1_000_000):
        folder = write_repository(root / f"log{records}", records=records)
        print(f"a log of {records:,} lines: {measure(folder, *LINT, '--format', 'json')}")


PARTS = {
    "example": time_example,
    "files": time_files,
    "grants": time_grants,
    "sqlfluff": time_sqlfluff,
    "logs": time_logs,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--release", metavar="PROGRAM", help="the released `sqlpolicy`, to compare the cache with")
    parser.add_argument("--repository", nargs=2, metavar=("FOLDER", "FILE"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    with TemporaryDirectory() as name:
        root = Path(name)
        if arguments.repository:
            folder, edited = arguments.repository
            time_cache(root, copytree(folder, root / "copy", symlinks=True), edited, arguments.release)
        else:
            for part in arguments.parts or PARTS:
                PARTS[part](root, arguments)


if __name__ == "__main__":
    main()
