"""Show that cost grows no faster than the input: python -m benchmarks.growth [SHAPE...]

Each shape of repository is generated at two sizes, one ten times the other. A figure is the CPU time of a whole command
with an empty cache. The ratio leaves out start-up, so linear growth gives 10 or less. Above 14, the exit code is 1.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scale import SQLPOLICY, commit_all, measure

LIMIT = 14
POLICY = """\
version: 1
schema: [db]
queries:
  - {paths: [q], role: app}
roles:
  app:
    grants: {"*": [select, insert]}
    deny: {"*": {select: [secret]}}
"""
TABLE = "CREATE TABLE t{n} (id serial PRIMARY KEY, tenant int, label text, secret text);\n"
FIRST = "CREATE ROLE app;\n" + TABLE.format(n="")
TENANT = "current_setting('app.tenant')::int"


def repeat(template, count):
    return "".join(template.replace("{n}", str(number)) for number in range(count))


def files(name, template, count):
    return {name.replace("{n}", str(number)): template.replace("{n}", str(number)) for number in range(count)}


def schema(template, start=""):
    """Return a shape whose schema repeats some statements."""
    return lambda count: {"db/0.sql": FIRST + start + repeat(template, count)}


def wide_tables(count, definition="int"):
    columns = repeat(", c{n} " + definition, count)
    return {"db/0.sql": FIRST + repeat(f"CREATE TABLE t{{n}} (secret text{columns});\n", 40)}


def dropped_children(count):
    children = repeat("CREATE TABLE t{n} (hub int REFERENCES t);\n", count)
    return {"db/0.sql": FIRST + children + repeat("DROP TABLE t{n};\n", count)}


def unknown_tables(count):
    return schema(TABLE)(count) | {"q/b.sql": repeat("SELECT 1 FROM tx{n};\n", count)}


def confined_tables(count):
    rows = "    rows:\n" + repeat("      t{n}: tenant = :tenant\n", count)
    return schema(TABLE)(count) | {"sqlpolicy.yaml": f"{POLICY}{rows}context:\n  tenant: {TENANT}\n"}


def triggers(count):
    body = "BEGIN INSERT INTO t (label) VALUES (TG_TABLE_NAME); RETURN NEW; END"
    function = f"CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS $${body}$$;\n"
    trigger = "CREATE TRIGGER log AFTER INSERT ON t{n} FOR EACH ROW EXECUTE FUNCTION log();\n"
    writes = repeat("INSERT INTO t{n} (label) VALUES ('a');\n", count)
    return schema(TABLE + trigger, function)(count) | {"q/b.sql": writes}


def python_class(count):
    method = "    def m{n}(self):\n        self.sql = 'SELECT id FROM t'\n        self.db.execute(self.sql)\n"
    return {"q/store.py": "class Store:\n" + repeat(method, count)}


def go_package(count):
    function = 'package q\nfunc F{n}(db *sql.DB) { db.Query("SELECT " + columns + " FROM t") }\n'
    return {"q/columns.go": 'package q\nconst columns = "id, label"\n', **files("q/f{n}.go", function, count)}


def dbt_models(count):
    """Each model reads the one before it, so that a label has the longest possible way to go."""
    models = {f"q/m{number}.sql": f"select id, label from {{{{ ref('m{number - 1}') }}}}" for number in range(1, count)}
    policy = POLICY + "labels:\n  pii: {columns: [t.label]}\ndbt: {}\n"
    project = "name: shop\nmodel-paths: [q]\n"
    return {"sqlpolicy.yaml": policy, "dbt_project.yml": project, "q/m0.sql": "select id, label from t", **models}


ROW_POLICY = (
    "ALTER TABLE t{n} ENABLE ROW LEVEL SECURITY; GRANT INSERT ON t{n} TO app;\n"
    f"CREATE POLICY own ON t{{n}} USING (tenant = {TENANT});\n"
)
DO_BLOCK = (
    "BEGIN; DO $$ BEGIN ALTER TABLE t{n} ADD CONSTRAINT k{n} UNIQUE (label);"
    " EXCEPTION WHEN duplicate_object THEN NULL; END $$; COMMIT;\n"
)
PARTITIONED = "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);\n"
SHAPES = {
    "tables": (500, schema(TABLE), ["lint", "export", "drift", "diff HEAD"]),
    "columns": (100, wide_tables, ["export", "drift"]),
    "defaults": (100, lambda count: wide_tables(count, "int DEFAULT 0"), ["lint"]),
    "migrations": (300, lambda count: files("db/1{n}.sql", TABLE, count), ["lint"]),
    "grants-on-all": (300, schema(TABLE + "GRANT INSERT ON ALL TABLES IN SCHEMA public TO app;\n"), ["lint"]),
    "dropped-children": (500, dropped_children, ["lint"]),
    "partitions": (500, schema("CREATE TABLE p{n} PARTITION OF p FOR VALUES IN ({n});\n", PARTITIONED), ["lint"]),
    "do-blocks": (200, schema(TABLE + DO_BLOCK), ["lint"]),
    "views": (200, schema("CREATE VIEW v{n} AS SELECT id FROM t WHERE id = {n};\n"), ["lint", "diff HEAD"]),
    "row-policies": (200, schema(TABLE + ROW_POLICY), ["lint", "diff HEAD"]),
    "rows": (100, confined_tables, ["export", "drift"]),
    "triggers": (200, triggers, ["lint"]),
    "unknown-tables": (600, unknown_tables, ["lint"]),
    "python-class": (300, python_class, ["lint"]),
    "go-package": (200, go_package, ["lint"]),
    "dbt-models": (100, dbt_models, ["lint"]),
}
"""Each has its smaller size, a function from a size to its files, and the commands."""


def write_repository(folder, content):
    """Commit the files, and then add a migration, so that `diff` has two schemas to compare."""
    defaults = {"sqlpolicy.yaml": POLICY, "db/0.sql": FIRST, "q/a.sql": "SELECT id FROM t"}
    for name, text in (defaults | content).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    commit_all(folder)
    (folder / "db/9999999.sql").write_text(TABLE.format(n="_new"))
    return folder


def cpu_seconds(folder, command):
    return measure(folder, *SQLPOLICY, *command.split()).cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"default: {', '.join(SHAPES)}")
    worst = 0
    with TemporaryDirectory() as scratch:
        tiny = write_repository(Path(scratch, "tiny"), {})
        for name in parser.parse_args().shapes or SHAPES:
            size, make_files, commands = SHAPES[name]
            folders = [write_repository(Path(scratch, f"{name}-{n}"), make_files(n)) for n in (size, 10 * size)]
            for command in commands:
                start_up = min(cpu_seconds(tiny, command) for _ in range(2))
                small, large = (cpu_seconds(folder, command) for folder in folders)
                # A cost that is lost in the noise of start-up is not divided by.
                ratio = (large - start_up) / max(small - start_up, start_up / 2)
                worst = max(worst, ratio)
                print(
                    f"{name:<18}{command:<11}{size:>5}: {small:5.2f} s, then {large:5.2f} s: {ratio:4.1f}", flush=True
                )
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
