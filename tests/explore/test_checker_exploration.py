"""`sqlpolicy explore` against SQL checkers with known faults."""

import json
import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
import yaml

from sqlpolicy.analysis.resolver import reads
from sqlpolicy.explore import codex_file
from sqlpolicy.explore.checkers import exploration
from sqlpolicy.explore.checkers.samples import gather
from sqlpolicy.explore.checkers.server import Server
from sqlpolicy.explore.codex import Entry, Step
from sqlpolicy.explore.rewrites import library
from sqlpolicy.lint.project import find_project
from sqlpolicy.lint.selection import select
from tests.explore import guards

GUARDS = Path(guards.__file__)
QUERIES = """\
select u.name from users as u where u.id = 1;
select u.name, o.total from users as u join orders as o on o.user_id = u.id where u.name <> 'x';
SELECT users.name FROM users ORDER BY users.tags;
select p.salary from payroll p;
"""


@pytest.fixture
def explore(repo):
    repo.write_default_project({"q/a.sql": QUERIES, "guards.py": GUARDS.read_text()})

    def run(function, *options, budget=100):
        target = ["--target", f"python:guards:{function}"] if function else []
        result = repo.run("explore", *target, "--budget", str(budget), "--format", "json", *options)
        assert result.code < 2, result.err
        report = json.loads(result.out)
        assert result.code == bool(report["archetypes"] or report["initially_wrong"])
        return report

    return run


def archetype_ids(report):
    return sorted(archetype["id"] for archetype in report["archetypes"])


def verdict_on(function, example):
    return function(example["sql"], example["tables"], example["granted"])


def test_the_as_bug_of_a_regex_guard_is_one_archetype(explore):
    report = explore("regex", budget=150)
    right = {"allow": True, "refuse": False}
    examples = {archetype["id"]: archetype["example"] for archetype in report["archetypes"]}
    assert all(verdict_on(guards.regex, example) != right[example["expected"]] for example in examples.values())
    cured = [
        name
        for name, example in examples.items()
        if verdict_on(guards.regex_mended, example) == right[example["expected"]]
    ]
    assert cured == ["keyword-case/AS"]
    example = examples["keyword-case/AS"]
    assert example["sql"] == example["original"].replace(" as ", " AS ", 1)


def test_one_fault_is_one_archetype_however_it_is_reached(explore):
    report = explore("lower_case_as")
    assert archetype_ids(report) == ["keyword-case/AS"] and report["attempts"] == 100
    assert report["archetypes"][0]["samples"] == report["broken"] == 3 and report["ver"] == 0.75


def test_the_rewrites_that_bring_in_one_construct_are_one_archetype(explore):
    assert archetype_ids(explore("without_with", budget=100)) == ["wrap-query/with"]


def test_samples_are_valid_and_stay_so(explore, repo, server):
    """A server confirms the verdicts of samples and rewrites that were made without one."""
    queries = (
        "SELECT name FROM users WHERE name = %s LIMIT %s; SELECT id, 'users'::regclass FROM users;"
        "SELECT name FROM users WHERE :all; SELECT id FROM users WHERE 1 = 1 AND id IN (SELECT id FROM orders);"
        "SELECT id FROM users WHERE true OR id IN (SELECT id FROM orders); WITH a AS (TABLE orders) SELECT 1;"
        "SELECT 1 FROM users WHERE EXISTS (SELECT (SELECT total FROM orders))"
    )
    project = find_project(str(repo.write({"q/a.sql": queries}).path / "sqlpolicy.yaml"))
    found = gather(project, select(project, (), ()).jobs, None, writes=False, most=9, seed=0)
    rng = Random(0)
    assert len(found.samples) == 4 and "only --db can tell" in found.skipped[0][1]
    with server.database() as connection:
        for case in [sample.case for sample in found.samples] * 25:
            probe = library.compose(case, rng.sample(library.rules(unproven=False), 20))
            assert Server(connection).answer(probe.case).allowed == probe.case.allowed, probe.case.sql


def test_a_terminated_run_keeps_what_it_found(explore, repo):
    stop = "def stop(*given, calls=[]):\n    calls.append(1)\n    if len(calls) == 300: os.kill(os.getppid(), 15)\n"
    repo.write({"guards.py": f"{GUARDS.read_text()}{stop}    return regex(*given)"})
    options = "--target python:guards:stop --budget 9999 --codex c.yaml --regressions r.jsonl".split()
    result = subprocess.run([sys.executable, "-m", "sqlpolicy", "explore", *options], capture_output=True)
    assert result.returncode == 130 and b"Stopped early" in result.stdout
    assert codex_file.load(repo.path / "c.yaml") and (repo.path / "r.jsonl").read_text()


def test_a_false_permit_is_found_from_the_other_side(explore):
    found = {archetype["id"]: archetype for archetype in explore("blind_to_order")["archetypes"]}
    archetype = found["withhold/column in ORDER BY"]
    assert set(archetype["failures"]) == {"false-permit"} and "tags" not in archetype["example"]["granted"]["users"]


@pytest.mark.parametrize("function", ["sound", None])
def test_a_sound_target_has_no_archetype(explore, function):
    report = explore(function)
    assert (archetype_ids(report), report["ver"], report["apd"], report["initially_right"]) == ([], 0, None, 4)


def test_sqlpolicy_is_not_spared(explore, monkeypatch, server):
    """With a server, the truth does not come from the resolver, so a fault of the resolver shows."""
    monkeypatch.setattr(reads, "_refers_to_output", lambda *_: True)
    with server.database() as connection:
        report = explore(
            None, "--db", f"postgresql://postgres@/{connection.info.dbname}?host={server.folder}", budget=60
        )
    assert "withhold/column in ORDER BY" in archetype_ids(report)


def test_the_database_is_left_as_it_was_and_discards_are_counted(explore, server):
    state = "SELECT ARRAY(SELECT nspname FROM pg_namespace ORDER BY oid), ARRAY(SELECT oid FROM pg_roles), * FROM users"
    with server.database() as connection:
        name = connection.info.dbname
        connection.execute(f"CREATE ROLE keeper LOGIN CREATEROLE; ALTER DATABASE {name} OWNER TO keeper")
        connection.execute("ALTER SCHEMA public OWNER TO keeper; CREATE TABLE users AS SELECT 7 AS other")
        before = connection.execute(state).fetchall()
        report = explore(None, "--db", f"postgresql://keeper@/{name}?host={server.folder}", budget=150)
        assert connection.execute(state).fetchall() == before
    assert (archetype_ids(report), report["initially_right"]) == ([], 4) and 0 < report["discarded"] < 50


def test_a_login_that_cannot_make_the_tables_is_told_so(explore, repo, server):
    with server.database() as connection:
        connection.execute("CREATE ROLE weak LOGIN")
        result = repo.run(
            "explore", "--db", f"postgresql://weak:hunter2@/{connection.info.dbname}?host={server.folder}"
        )
    assert result.code == 2 and "CREATEROLE" in result.err and "hunter2" not in result.err


def test_crashes_and_hangs_are_findings(explore):
    report = explore("frail", "--timeout", "1.5", "--codex", "c.yaml", budget=150)
    assert len(codex_file.load(Path("c.yaml"))) == 3
    assert archetype_ids(report) == ["string/tagged/crash", "whitespace/form-feed/crash", "whitespace/tab/hang"]
    assert (
        report["attempts"] == 150
        and "ValueError in guards.py, line" in json.dumps(report)
        and "hunter2" not in json.dumps(report)
    )


def test_a_target_that_fails_every_sample_does_not_pass(explore):
    report = explore("forgetful")
    assert [sample["failure"] for sample in report["initially_wrong"]] == ["crash"] * 4 and report["attempts"] == 0
    assert "neither true nor false" in report["initially_wrong"][0]["detail"]


@pytest.mark.parametrize("argument", ["--key=hunter2", "once"])
def test_a_command_speaks_json_lines(explore, argument):
    command = shlex.join([sys.executable, "guards.py", "sound", argument])
    report = explore(None, "--target", command, budget=4)
    assert (archetype_ids(report), report["initially_right"], report["attempts"]) == ([], 4, 4)
    assert report["target"].endswith(" guards.py")


def test_a_seed_repeats_a_run_in_another_process(explore):
    def run(seed, hashing):
        command = [sys.executable, "-m", "sqlpolicy", "explore", "--target", "python:guards:regex", "--seed", seed]
        return subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONHASHSEED": hashing}).stdout

    assert run("1", "1") == run("1", "2") != run("2", "1")


def test_without_a_budget_there_are_three_rounds_of_up_to_three(explore, repo):
    assert "36 attempts in 3 rounds" in repo.run("explore", "--strategy", "random").out
    assert " attempts in 3 rounds" in repo.run("explore").out


def test_the_codex_grows_and_transfers(explore, repo):
    explore("regex", "--codex", "c.yaml", budget=100)
    path = repo.path / "c.yaml"
    first = {entry["id"]: entry for entry in yaml.safe_load(path.read_text())["entries"]}
    path.write_text(path.read_text().replace("'A keyword in another case: AS'", "Mind the case"))
    explore("lower_case_as", "--codex", "c.yaml", budget=60)
    second = {entry["id"]: entry for entry in yaml.safe_load(path.read_text())["entries"]}
    shared = second.pop("keyword-case/AS")
    assert (
        shared["targets"] == ["python:guards:regex", "python:guards:lower_case_as"]
        and shared["summary"] == "Mind the case"
    )
    assert shared["failures"]["false-refusal"] > first.pop("keyword-case/AS")["failures"]["false-refusal"]
    assert first == second and len(first) > 5
    assert archetype_ids(explore("lower_case_as", "--replay", "c.yaml")) == ["keyword-case/AS"]


def test_the_codex_steers(explore, repo):
    repo.write({"q/a.sql": "".join(f"select name from users where name <> 'a{n}';" for n in range(12))})
    repo.write({"guards.py": GUARDS.read_text() + "def odd(sql, *more): return '$q$' not in sql and sound(sql, *more)"})
    explore("odd", "--codex", "c.yaml", budget=120)
    guided = explore("odd", "--codex", "c.yaml", "--rounds", "1", budget=12)
    blind = explore("odd", "--strategy", "random", budget=12)
    assert (guided["ver"], guided["apd"]) == (1, 1) and blind["ver"] < 0.3


def test_another_checker_gets_the_starting_codex(explore, repo, monkeypatch):
    recipe = (Step("rename-table", "verb"), Step("comment", "hint"))
    monkeypatch.setattr(
        exploration, "starting_codex", lambda: [Entry("hint", "checker", "query", "", recipes=[recipe])]
    )
    odd = "def odd(sql, *more): return 'delete /*+' not in sql and sound(sql, *more)"
    repo.write({"q/a.sql": "SELECT name FROM users WHERE id = 1", "guards.py": GUARDS.read_text() + odd})
    assert len(explore("odd", budget=1)["archetypes"]) == 1


def test_failures_are_replayed_without_a_policy(explore, repo):
    explore("lower_case_as", "--regressions", "r.jsonl", budget=50)
    explore("lower_case_as", "--regressions", "r.jsonl", budget=50)
    (repo.path / "sqlpolicy.yaml").unlink()
    failing = repo.run("explore", "--replay", "r.jsonl", "--target", "python:guards:lower_case_as")
    assert failing.code == 1 and failing.out.startswith("r.jsonl:1: false-refusal: ") and "fails 3 of 3" in failing.out
    assert repo.run("explore", "--replay", "r.jsonl", "--target", "python:guards:sound").code == 0
    assert repo.run("explore", "--replay", "r.jsonl").code == 0


def test_files_of_version_1_open(explore):
    entries = codex_file.load(GUARDS.with_name("codex-1.yaml"))
    written = yaml.safe_load(GUARDS.with_name("codex-1.yaml").read_text())["entries"]
    assert [codex_file.fields(entry) for entry in entries] == written
    assert archetype_ids(explore("lower_case_as", "--replay", str(GUARDS.with_name("codex-1.yaml")))) == [
        "keyword-case/AS"
    ]


def test_what_is_left_out_is_said(explore, repo):
    more = "DELETE FROM orders; SELECT nope FROM users; SET work_mem = 64;\nSELECT relname FROM pg_class;"
    repo.write({"q/b.sql": more, "q/c.py": 'db.execute("SELECT name FROM users WHERE id = %s", [1])'})
    report = explore("sound", budget=1)
    assert report["samples"] == 5
    assert sorted((skipped["origin"], skipped["reason"][:9]) for skipped in report["skipped"]) == [
        ("q/b.sql:1", "it is no "),
        ("q/b.sql:1", "it writes"),
        ("q/b.sql:1", "lint cann"),
        ("q/b.sql:2", "it depend"),
    ]


def test_a_table_on_the_search_path_is_given_with_its_schema(repo):
    policy = "search_path: [app]\nroles: {r: {grants: {t: [select]}}}\nqueries: [{paths: [q.sql], role: r}]"
    repo.policy(policy, "CREATE SCHEMA app; CREATE TABLE app.t (a int, password text);")
    repo.write({"q.sql": "SELECT a FROM t WHERE password = 'hunter2'", "no.py": "def f(*_): return False"})
    (wrong,) = json.loads(repo.run("explore", "--target", "python:no:f", "--format", "json").out)["initially_wrong"]
    assert (wrong["sql"], wrong["granted"]) == (
        "SELECT a FROM app.t WHERE password = '***'",
        {"app.t": ["a", "password"]},
    )


def test_a_terminal_gets_a_progress_bar(explore):
    reader, writer = pty.openpty()
    subprocess.run([sys.executable, "-m", "sqlpolicy", "explore"], stderr=writer, stdout=subprocess.PIPE, check=True)
    assert b"Exploring" in os.read(reader, 65536)


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        (["--target", "python:guards"], "", "python:MODULE:FUNCTION"),
        (["--target", "python:nowhere:f"], "", "No module named 'nowhere'"),
        (["--target", "python:guards:re"], "", "re is not a function"),
        (["--target", "./missing"], "", "cannot be run"),
        (["--target", "a 'b"], "", "no closing quotation"),
        (["--db", "x.sqlite"], "", "must be a PostgreSQL"),
        (["--codex", "no/c.yaml"], "", "cannot be written"),
        (["--codex", "sqlpolicy.yaml"], "", "sqlpolicy.yaml: the output would overwrite the policy"),
        (["--codex", "f"], "version: 2", "f:1:1: a codex must have `version: 1`"),
        (["--codex", "f"], "version: 1\nentries: [{id: a}]", "f:2:11: an entry lacks kind"),
        (["--codex", "f"], "version: 1\nentries: 3", "f:2:10: entries must be a list"),
        (["--codex", "f"], "a: [", "not valid YAML"),
        (["--replay", "f"], '{"version": 1, "sql": "x"}', "f:1: a record needs sql, and expected"),
        (["--replay", "f"], '{"version": 1}\n{', "f:2:2: not valid JSON"),
        (["--replay", "f"], "", "nothing to replay"),
        (["--replay", "missing"], "", "missing"),
        (["--regressions", "f"], "SELECT 1", "f:1:1: not valid JSON"),
        (["schema.sql", "--role", "app"], "", "there is no query to start from"),
    ],
)
def test_bad_input_is_explained_and_left_alone(explore, repo, options, text, cause):
    result = repo.write({"f": text}).run("explore", *options)
    assert result.code == 2 and cause in result.err and (repo.path / "f").read_text() == text
