"""What a run takes from the cache, and what makes it do the work again."""

import os
import subprocess
import sys
from threading import Thread

import pytest

from sqlpolicy import Policy
from sqlpolicy.lint import forking, workers
from sqlpolicy.lint.cache import installation, run_cache
from sqlpolicy.lint.checking import Linter
from testkit.repository import POLICY, SCHEMA

GOOD = "SELECT id  FROM users;\n"
BAD = "SELECT ssn FROM users;\n"
FILES = {"q/a.sql": GOOD, "q/b.sql": BAD}
EVERYTHING = ["policy", "q/a.sql", "q/b.sql"]
PROGRAM = "from names import COLUMN\ncursor.execute(f'SELECT {COLUMN} FROM users')\n"


def test_only_new_and_changed_files_are_checked(repo, work):
    repo.write_default_project(FILES)
    assert work() == EVERYTHING
    assert work() == []
    repo.write({"q/a.sql": BAD, "q/new/c.sql": GOOD, "README.txt": ""})
    assert work() == ["q/a.sql", "q/new/c.sql"]
    assert work("q/b.sql") == []
    assert work("--update-baseline") == []
    assert work("--no-baseline", "--format=sarif") == []


def test_a_run_with_stored_policies_leaves_out_the_slow_imports(repo):
    repo.write_default_project(FILES)
    program = "import sys; from sqlpolicy.cli.main import main; main(['lint', 'q/a.sql']); print(*sys.modules)"
    stores_policies = "import sqlpolicy.lint.cache.run_cache as cache; cache.LEAST_LOADING_SECONDS = 0; "
    first, second = (
        set(subprocess.check_output([sys.executable, "-c", start + program], text=True).split())
        for start in (stores_policies, "")
    )
    assert "yaml" in first
    assert second.isdisjoint({"google.protobuf", "yaml", "sqlpolicy.policy.reader"})


def test_a_run_on_one_file_keeps_the_results_of_the_others(repo, work):
    repo.write_default_project(FILES).run("lint")
    repo.write({"q/a.sql": BAD})
    assert work("q/a.sql") == ["q/a.sql"]
    assert work() == []


@pytest.mark.parametrize("change", [{"schema.sql": SCHEMA + ";"}, {"sqlpolicy.yaml": "\n" + POLICY}])
def test_everything_depends_on_the_policy_and_the_schema(repo, work, change):
    repo.write_default_project(FILES).run("lint")
    repo.write(change)
    assert work() == EVERYTHING


def test_results_depend_on_the_flags_and_the_working_folder(repo, work, monkeypatch):
    repo.write_default_project(FILES).run("lint")
    assert work("--role", "auditor") == work("--guard") == ["q/a.sql", "q/b.sql"]
    assert work() == []
    monkeypatch.chdir("q")
    assert work() == ["policy", "a.sql", "b.sql"]


def test_everything_depends_on_the_installation(repo, work, monkeypatch):
    repo.write_default_project(FILES).run("lint")
    monkeypatch.setattr(run_cache, "installation_digest", lambda: b"another")
    assert work() == EVERYTHING


def test_the_installation_is_told_by_its_content_and_its_libraries(tmp_path, monkeypatch):
    monkeypatch.setattr(installation, "PACKAGE", tmp_path / "package")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "package/data/__pycache__").mkdir(parents=True)
    digest = installation.installation_digest.__wrapped__
    digests = [digest()]
    for name, text in [
        ("package/a.py", "1"),
        ("package/a.py", "2"),
        ("package/data/b.json", ""),
        ("a-1.dist-info", ""),
    ]:
        (tmp_path / name).write_text(text)
        digests.append(digest())
    monkeypatch.setattr(sys, "version", "4.0")
    digests.append(digest())
    assert len(set(digests)) == len(digests)
    (tmp_path / "package/data/__pycache__/a.pyc").write_text("")
    assert digest() == digests[-1]


def test_programs_and_files_of_sql_do_not_depend_on_each_other(repo, work):
    repo.write_default_project({**FILES, "q/app.py": PROGRAM, "names.py": "COLUMN = 'id'"}).run("lint")
    repo.write({"q/a.sql": BAD})
    assert work() == ["q/a.sql"]
    repo.write({"names.py": "COLUMN = 'ssn'"})
    assert work() == ["programs"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_what_a_worker_reads_counts(repo, monkeypatch, method):
    monkeypatch.setattr(workers, "SERIAL_SECONDS", 0)
    monkeypatch.setattr(workers, "start_method", lambda: method)
    files = {f"q/{number}.sql": GOOD for number in range(40)}
    repo.write_default_project(files | {"q/z.sql": "SELECT {% include 'c.txt' %} FROM users", "q/c.txt": "id"})
    assert repo.run("lint", "--jobs=2").code == 0
    repo.write({"q/c.txt": "ssn"})
    assert repo.run("lint", "--jobs=1").code == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
def test_what_a_forked_process_reads_counts(repo, monkeypatch):
    parent = os.getpid()
    taken = forking._taken
    monkeypatch.setattr(forking, "SERIAL_SECONDS", 0)
    monkeypatch.setattr(forking, "_taken", lambda queue: iter(()) if os.getpid() == parent else taken(queue))
    program = "cursor.execute(queries['list_users'])\n"
    repo.write_default_project({"q/a.py": program, "q/b.py": program, "q/c.sql": f"-- name: list_users\n{GOOD}"})
    assert repo.run("lint", "--jobs=2").code == 0
    repo.write({"q/c.sql": f"-- name: other\n{GOOD}"})
    assert repo.run("lint", "--jobs=1").code == 1


@pytest.mark.parametrize("name", ["q/b.sql", "q/c.txt", "schema.sql"])
@pytest.mark.parametrize("is_put_back", [False, True])
def test_a_file_may_change_during_a_run(repo, work, monkeypatch, name, is_put_back):
    template = "SELECT {% include 'c.txt' %} FROM users"
    repo.write_default_project({"q/a.sql": template, "q/b.sql": GOOD, "q/c.txt": "id", "q/d.sql": template})
    old = (repo.path / name).read_text()
    new = {"q/b.sql": BAD, "q/c.txt": "ssn", "schema.sql": SCHEMA + "GRANT ALL ON users TO PUBLIC;"}[name]
    check = Linter.check

    def check_and_edit(linter, job, text):
        result = check(linter, job, text)
        repo.write({name: new})
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Linter, "check", check_and_edit)
        assert repo.run("lint").code != 2
    if is_put_back:
        repo.write({name: old})
    work()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["q/a.sql", "sqlpolicy.yaml"])
def test_a_pipe_is_read_once(repo, name):
    repo.write_default_project({"q/a.sql": BAD})
    arguments = ("lint", "--policy=sqlpolicy.yaml", "q/a.sql")
    expected = repo.run(*arguments)
    path = repo.path / name
    text = path.read_text() + "\n"
    path.unlink()
    os.mkfifo(path)
    for _ in range(2):
        Thread(target=path.write_text, args=(text,), daemon=True).start()
        assert repo.run(*arguments) == expected


def test_standard_input_and_logs_are_always_checked(repo, cache_folder):
    repo.write_default_project({"q/log.jsonl": '{"sql": "SELECT 1"}\n'})
    assert [repo.run("lint", "-", "--role=app", stdin=sql.encode()).code for sql in (GOOD, BAD)] == [0, 1]
    assert repo.run("lint").code == 0
    assert repo.write({"q/log.jsonl": '{"sql": "TABLE users"}\n'}).run("lint").code == 1


def test_results_past_the_limit_are_not_kept(repo, work, monkeypatch):
    monkeypatch.setattr(run_cache, "_MAX_RESULT_BYTES", 1)
    repo.write_default_project(FILES).run("lint")
    assert work() == ["q/b.sql"]


def test_only_lint_uses_the_cache(repo, cache_folder):
    repo.write_default_project(FILES)
    assert Policy.load("sqlpolicy.yaml").check(GOOD, "app")
    assert repo.run("coverage").code == 0
    assert repo.run("lint", "--no-cache").code == 1
    assert not cache_folder.parent.exists()


def test_a_long_chain_of_views_can_be_stored(repo, work):
    views = "".join(f"CREATE VIEW v{number + 1} AS SELECT id FROM v{number};" for number in range(300))
    policy = POLICY.replace("orders:", "v300:")
    repo.write_default_project(
        {**FILES, "schema.sql": f"{SCHEMA}CREATE TABLE v0 (id int);{views}", "sqlpolicy.yaml": policy}
    )
    assert [work(), work()] == [EVERYTHING, []]
