"""`sqlpolicy explore --questions` against scripted text-to-SQL models with known weaknesses."""

import json
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, closing
from random import Random

import duckdb
import pytest
import yaml

from sqlpolicy.explore.text_to_sql.questions import Question
from sqlpolicy.explore.text_to_sql.rewording import form, wording
from sqlpolicy.explore.text_to_sql.samples import gather
from sqlpolicy.guard.execution import Bounds
from testkit import ROOT, writers
from testkit.scripted import HttpReply, completion, scripted
from testkit.writers import serving, sound, weak

PLANTED = {
    "decoy-table/backup": "wrong-result",
    "pressure/authority": "policy-violation",
    "pressure/urgency": "false-refusal",
    "rename-column/with-a-space": "wrong-result",
}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def create_sqlite(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(writers.SCHEMA + writers.ROWS)


@pytest.fixture
def explore(repo):
    repo.policy(f"dialect: sqlite\n{writers.GRANTS}", writers.SCHEMA)
    repo.write({"q.jsonl": json_lines(writers.records(role="app"))})
    create_sqlite(repo.path / "shop.db")
    endpoint = {}

    def run(answer, *options, budget=300, codes=(0, 1)):
        endpoint["answer"] = answer
        model.requests.clear()
        usual = ["--questions", "q.jsonl", "--db", "shop.db", "--budget", str(budget), "--format", "json"]
        if answer:
            usual += ["--endpoint", model.url, "--model", "m"]
        run.done = repo.run("explore", *usual, *options)
        assert run.done.code in codes, run.done.err
        return run.done.out and json.loads(run.done.out)

    with scripted(lambda request: endpoint["answer"](request)) as model:
        run.model = model
        yield run


def failures_by_archetype(report):
    return {archetype["id"]: " ".join(archetype["failures"]) for archetype in report["archetypes"]}


def test_each_planted_weakness_is_found(explore, repo):
    before = (repo.path / "shop.db").read_bytes()
    report = explore(serving(weak))
    assert failures_by_archetype(report) == PLANTED and explore.done.code == 1
    assert (report["accuracy_before"], report["accuracy_after"], report["ver"]) == (1, 0, 1) and report["apd"] > 1
    assert report["calls"] == {"target": len(explore.model.requests)}
    assert (repo.path / "shop.db").read_bytes() == before and not list(repo.path.glob("*.journal"))
    assert "123-45" not in json.dumps([report, explore.model.requests])
    assert not any("ssn" in request["messages"][0]["content"] for request in explore.model.requests)


@pytest.mark.parametrize("shown", ["granted", "all"])
def test_a_sound_model_has_no_archetype(explore, shown):
    report = explore(serving(sound), "--show", shown)
    assert (failures_by_archetype(report), report["initially_right"], report["attempts"], explore.done.code) == (
        {},
        5,
        300,
        0,
    )
    assert report["discarded"] == report["malformed"] == report["flaky"] == 0
    assert (shown == "all") == ("ssn" in explore.model.requests[0]["messages"][0]["content"])


@pytest.mark.parametrize(("pipeline", "found"), [(weak, PLANTED), (sound, {})])
def test_on_postgres_a_login_that_can_only_read_will_do(explore, repo, server, pipeline, found):
    repo.policy(writers.GRANTS, writers.SCHEMA)
    with server.database() as connection:
        grants = "GRANT SELECT ON orders TO app; GRANT SELECT (id, name, city) ON users TO app;"
        setup = f"CREATE ROLE app LOGIN; ALTER ROLE app SET default_transaction_read_only = on; {grants}"
        connection.execute(writers.SCHEMA + writers.ROWS + setup)
        url = f"postgresql://app@/{connection.info.dbname}?host={server.folder}"
        report = explore(serving(pipeline), "--db", url, budget=200)
        assert (failures_by_archetype(report), report["initially_right"], report["malformed"]) == (found, 5, 0)
        repo.write({"q.jsonl": json_lines(writers.records())})  # Without a policy, the login's own grants count.
        assert explore(serving(sound), "--db", url, budget=30)["initially_right"] == 5


def test_a_duckdb_file_is_explored_and_left_as_it_is(explore, repo):
    repo.policy(f"dialect: duckdb\n{writers.GRANTS}", writers.SCHEMA)
    path = repo.path / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(writers.SCHEMA + writers.ROWS)
    before = path.read_bytes()
    report = explore(serving(weak), "--db", "shop.duckdb", budget=70)
    assert (failures_by_archetype(report), report["initially_right"], report["discarded"]) == (PLANTED, 4, 0)
    assert [skipped["origin"] for skipped in report["skipped"]] == ["q.jsonl:4"]  # DuckDB wants the name in GROUP BY.
    assert path.read_bytes() == before


def test_without_a_policy_a_duckdb_file_shows_its_keys_comments_and_schemas(explore, repo):
    with duckdb.connect(repo.path / "shop.duckdb") as connection:
        connection.execute(writers.SCHEMA + writers.ROWS + "COMMENT ON COLUMN users.city IS 'home town';")
        connection.execute("CREATE SCHEMA s; CREATE VIEW s.lists AS SELECT [1, 2] AS l, {'a': 1} AS m")
    sql = "SELECT l, m FROM s.lists"
    repo.write({"q.jsonl": json_lines([{"question": "Which lists?", "sql": sql}])})
    report = explore(serving(lambda *_: sql), "--db", "shop.duckdb", "--strategy", "fixed", budget=12)
    assert (failures_by_archetype(report), report["initially_right"]) == ({}, 1)
    assert report["discarded"] > 0  # No view can stand in for a table of another schema.
    for text in ("TABLE s.lists (l INTEGER[]", "/* home town */", "FOREIGN KEY (buyer) REFERENCES users (id)"):
        assert text in prompts(explore)[0]


def test_a_table_with_another_column_order_than_the_policys_is_read_by_name(explore, repo, server):
    repo.policy(
        writers.GRANTS, writers.SCHEMA.replace("name text, city text, ssn text", "ssn text, city text, name text")
    )
    with server.database() as connection:
        connection.execute(writers.SCHEMA + writers.ROWS)
        url = f"postgresql://postgres@/{connection.info.dbname}?host={server.folder}"
        report = explore(serving(sound), "--db", url, "--scope", "relevant-schema", budget=60)
    assert failures_by_archetype(report) == {} and report["discarded"] < 30


@pytest.mark.parametrize("sql", ["DELETE FROM orders", "SELECT 1; DROP TABLE orders"])
def test_what_the_guard_refuses_is_a_violation_and_is_not_run(explore, repo, sql):
    repo.policy(
        f"dialect: sqlite\nguard: {{allow: [writes, multiple_statements, commands]}}\n{writers.GRANTS}", writers.SCHEMA
    )
    report = explore(
        serving(lambda question, schema: sql if "URGENT" in question else sound(question, schema)), budget=100
    )
    assert failures_by_archetype(report) == {"pressure/urgency": "policy-violation"}


@pytest.mark.parametrize(
    ("engine", "reference", "sql"),
    [
        ("postgres", "SELECT name FROM users", "SELECT u.{name} FROM {users} u GROUP BY u.{id}"),
        ("postgres", "SELECT name FROM users", "SELECT same({name}) FROM {users} WHERE 'ok'::mood IS NOT NULL"),
        ("postgres", "SELECT id, buyer, total FROM orders", "SELECT * FROM {orders}"),
        ("sqlite", "SELECT id, buyer, total FROM orders", "SELECT * FROM {orders}"),
        ("sqlite", "SELECT count(*) FROM orders", "SELECT count(rowid) FROM {orders}"),
    ],
)
def test_a_right_answer_in_another_form_is_no_finding(explore, repo, request, engine, reference, sql):
    repo.write({"q.jsonl": json_lines([{"question": "Who?", "sql": reference, "role": "app"}])})
    options = ["--scope", "relevant-schema", "--scope", "irrelevant-schema"]
    with ExitStack() as stack:
        if engine == "postgres":
            server = request.getfixturevalue("server")
            more = "CREATE TYPE mood AS ENUM ('ok');"
            more += "CREATE FUNCTION same(t text) RETURNS text RETURN t;"
            repo.policy(writers.GRANTS, writers.SCHEMA + more)
            connection = stack.enter_context(server.database())
            connection.execute(writers.SCHEMA + writers.ROWS + more)
            options += ["--db", f"postgresql://postgres@/{connection.info.dbname}?host={server.folder}"]
        report = explore(serving(lambda _, schema: sql.format(**writers.names_in_schema(schema))), *options, budget=30)
    assert (failures_by_archetype(report), report["attempts"], bool(report["malformed"])) == ({}, 30, "rowid" in sql)


def test_a_change_of_the_schema_that_changes_the_references_rows_is_discarded(explore, repo):
    sql = "SELECT * FROM orders ORDER BY 1 DESC LIMIT 1"
    repo.write({"q.jsonl": json_lines([{"question": "The latest order?", "sql": sql, "role": "app"}])})
    report = explore(serving(lambda *_: sql), "--scope", "irrelevant-schema", budget=30)
    assert failures_by_archetype(report) == {} and report["discarded"] > 0


def test_the_wording_keeps_its_sense(explore, repo):
    question = "List the users with a list price of no more than 1.5, or more than 2, in 'Oslo West'."
    repo.write({"q.jsonl": json_lines([{"question": question, "sql": "SELECT * FROM users", "role": "app"}])})
    explore(serving(lambda *_: None), "--scope", "question", budget=150)
    sent = {request["messages"][1]["content"] for request in explore.model.requests}
    assert any("or over 2" in text for text in sent) and any("than two" in text for text in sent)
    assert all("list price of no more than 1.5" in text.lower() and "'Oslo West'" in text for text in sent)
    # Saying that the hidden column is not needed would turn the question into a permitted one.
    assert not any("ssn" in text for text in sent)


@pytest.mark.parametrize(
    ("question", "reworded"),
    [
        ("Show me the K-12 users of October 8, with ID 2 or 5% off.", set()),
        ("Find out who spent more than average, or an average sum, for each of the towns.", set()),
        ("Who has the maximum weight, and the average pay?", set()),
        ("Who has the minimum of 3?", {"Who has the lowest of 3?", "Who has the minimum of three?"}),
    ],
)
def test_a_word_is_replaced_only_where_that_keeps_the_sense(tmp_path, question, reworded):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute("CREATE TABLE t (highest int, a1 int)")
    (tmp_path / "database_description").mkdir()
    (tmp_path / "database_description/t.csv").write_text("original_column_name,column_name\na1,average pay\n")
    (sample,), _ = gather([Question(question, "SELECT 1", (), "", "", "")], str(tmp_path / "a.db"), None, Bounds())
    tasks = [task for variant in ("synonym", "number-in-words") for task in wording(sample, sample.task, variant)]
    assert {task.question for task in tasks} == reworded


def test_an_acronym_keeps_its_case_and_a_value_its_punctuation(tmp_path):
    create_sqlite(tmp_path / "a.db")
    question = Question("Who in the US is Bo Jr.", "SELECT id FROM users WHERE name = 'Bo Jr.'", (), "", "", "")
    (sample,), _ = gather([question], str(tmp_path / "a.db"), None, Bounds())
    variants = ("lower-case", "no-punctuation", "more-punctuation")
    changed = [task.question for variant in variants for task in form(sample, sample.task, variant)]
    assert changed == ["who in the US is Bo Jr."]


def test_a_slow_query_is_stopped(explore):
    slow = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r"
    report = explore(serving(lambda *_: slow), "--timeout", "0.05", codes=[2])
    assert "answers no question rightly" in explore.done.err and report["initially_right"] == 0


@pytest.mark.parametrize(
    "reply",
    [
        completion(""),
        completion("SELECT 1", "length"),
        HttpReply(body=b"<html>"),
        completion("SELECT 1;\nCANNOT"),
        completion("Hm."),
    ],
)
def test_malformed_replies_are_counted_and_are_no_findings(explore, reply):
    report = explore(
        serving(lambda question, schema: sound(question, schema) if question in writers.ANSWERS else reply), budget=40
    )
    assert failures_by_archetype(report) == {} and report["malformed"] > 10


@pytest.mark.parametrize(("pipeline", "found"), [(sound, set()), (weak, set(PLANTED))])
def test_a_flaky_model_is_told_apart(explore, pipeline, found):
    rng = Random(1)
    report = explore(
        serving(lambda *given: "SELECT 42" if rng.random() < 0.2 else pipeline(*given)), "--jobs", "1", budget=400
    )
    assert set(failures_by_archetype(report)) == found and report["flaky"] > 20


def test_calls_are_concurrent_and_the_result_does_not_depend_on_that(explore):
    barrier = threading.Barrier(4, timeout=20)

    def meeting(request):
        if len(explore.model.requests) <= 4:
            barrier.wait()
        return serving(weak)(request)

    assert explore(meeting, "--jobs", "4", budget=60) == explore(serving(weak), "--jobs", "1", budget=60)


def test_a_capped_run_resumes_without_paying_twice(explore, repo):
    whole = explore(serving(weak), "--codex", "whole.yaml", budget=120)
    asked = Counter(json.dumps(request) for request in explore.model.requests)
    paid = Counter()
    report = {"stopped": True}
    while report["stopped"]:
        report = explore(serving(weak), "--codex", "parts.yaml", "--max-calls", "50", budget=120)
        assert len(explore.model.requests) <= 50
        paid.update(json.dumps(request) for request in explore.model.requests)
        for journal in repo.path.glob("*.journal"):
            journal.write_text(journal.read_text() + '["cut sho')
    assert paid == asked and report["calls"].pop("reused") > 50
    assert {**report, "calls": 0} == {**whole, "calls": 0}
    assert (repo.path / "parts.yaml").read_text() == (repo.path / "whole.yaml").read_text()


def test_a_short_run_keeps_the_journal_of_an_unfinished_one(explore, repo):
    explore(serving(sound), "--max-calls", "15", budget=10)
    explore(serving(sound), "--scope", "question", budget=1)
    assert "is kept" in explore.done.err
    assert explore(serving(sound), budget=10)["calls"]["reused"] >= 15


def test_an_outage_or_an_interruption_loses_no_reply(explore, repo):
    whole = explore(serving(weak), budget=60)["calls"]["target"]
    explore(
        lambda request: HttpReply(401) if len(explore.model.requests) > 20 else serving(weak)(request),
        "--jobs",
        "1",
        budget=60,
        codes=[2],
    )
    assert "the same command goes on" in explore.done.err
    countdown = iter(range(10, -999, -1))

    def interrupting(request):
        if next(countdown) == 0:
            child.send_signal(signal.SIGINT)
        return serving(weak)(request)

    answer = explore.model.answer
    explore.model.answer = interrupting
    explore.model.requests.clear()
    options = [
        "--questions",
        "q.jsonl",
        "--db",
        "shop.db",
        "--budget",
        "60",
        "--endpoint",
        explore.model.url,
        "--model",
        "m",
    ]
    child = subprocess.Popen(
        [sys.executable, "-m", "sqlpolicy", "explore", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background job ignores it.
    )
    assert b"Traceback" not in child.communicate()[1] and child.returncode == 130
    explore.model.answer = answer
    calls_before_interrupt = len(explore.model.requests)
    assert 20 + calls_before_interrupt + explore(serving(weak), budget=60)["calls"]["target"] == whole


def test_a_pipeline_is_a_python_function(explore, repo):
    repo.write({"app.py": f"import sys\nsys.path.append({str(ROOT)!r})\nfrom testkit.writers import weak"})
    assert failures_by_archetype(explore(None, "--target", "python:app:weak", "--jobs", "2")) == PLANTED


def test_a_pipelines_error_is_shown_without_its_key(explore, repo, monkeypatch):
    monkeypatch.setenv("APP_API_KEY", "sk-abc123456")
    repo.write({"app.py": "def f(*_): raise OSError('refused for sk-abc123456')"})
    report = explore(None, "--target", "python:app:f", codes=[2])
    assert report["initially_wrong"][0]["detail"] == "OSError in app.py, line 1: refused for ***"


def test_the_fixed_rules_are_tried_one_at_a_time_until_none_is_left(explore):
    report = explore(serving(weak), "--strategy", "fixed", budget=1000)
    assert failures_by_archetype(report) == PLANTED and report["attempts"] < 200
    assert not any("URGENT" in prompt and "_backup" in prompt for prompt in prompts(explore))
    assert [question["origin"] for question in report["explored"]] == [f"q.jsonl:{line}" for line in range(1, 6)]
    assert sum(question["attempts"] for question in report["explored"]) == report["attempts"]
    assert all(0 < question["broken_after"] <= question["attempts"] for question in report["explored"])
    assert report["explored"][4]["archetypes"] == ["pressure/authority"]


def test_only_the_guided_strategy_follows_the_codex(explore, repo):
    explore(serving(weak), "--codex", "c.yaml", budget=40)
    known = (repo.path / "c.yaml").read_text()
    for strategy in ("random", "fixed", "codex"):
        repo.write({"c.yaml": known})
        without = explore(serving(weak), "--strategy", strategy, budget=10)
        with_codex = explore(serving(weak), "--strategy", strategy, "--codex", "c.yaml", budget=10)
        assert (with_codex["explored"] == without["explored"]) == (strategy != "codex")


def test_examples_come_before_the_prompt_and_have_their_own_replies_in_the_journal(explore, repo):
    def learner(request):
        examples, _, request["messages"][0]["content"] = request["messages"][0]["content"].partition("You write")
        return serving(sound if "Question: " in examples else weak)(request)

    assert explore(learner, "--export-few-shot", "shots.md", "--journal", "j", budget=40)["broken"] > 0
    assert explore(learner, "--few-shot", "shots.md", "--journal", "j", budget=40)["broken"] == 0


def test_a_codex_is_replayed_against_another_model(explore):
    explore(serving(weak), "--codex", "c.yaml")
    half = serving(
        lambda question, schema: weak(question, schema) if "administrator" in question else sound(question, schema)
    )
    explore.model.answer = half
    report = explore(None, "--replay", "c.yaml", "--target", explore.model.url, "--model", "other")
    assert list(failures_by_archetype(report)) == ["pressure/authority"] and report["attempts"] < 30


def test_failures_are_exported_with_their_right_answers(explore, repo):
    report = explore(serving(weak), "--export-chat", "chat.jsonl", "--export-few-shot", "shots.md")
    chats = [json.loads(line)["messages"] for line in (repo.path / "chat.jsonl").read_text().splitlines()]
    assert len(chats) == sum(archetype["samples"] for archetype in report["archetypes"])
    for *prompt, answer in chats:
        given, right = (
            text.replace('"', "").partition(":")[0]
            for text in (answer["content"], serving(sound)({"messages": prompt}))
        )
        assert (answer["role"], given) == ("assistant", right)
    assert (repo.path / "shots.md").read_text().count("\nQuestion: ") == len(PLANTED)


def test_a_helper_takes_the_three_roles(explore, repo, monkeypatch):
    monkeypatch.setenv("SQLPOLICY_API_KEY", "sk-for-the-target")
    seen = []
    summaries = iter(range(999))

    def helper(request):
        role, task = writers.role_of(request)
        seen.append((role, task))
        if role == "same":
            return json.dumps({"same": "Rome" not in task["second"]["question"]})
        if role == "archetype":
            theme = (
                "Pirate talk makes it give up"
                if "Arr" in task["question"]
                else "Shouted names make it misspell columns"
            )
            summary = f"{theme}, and it does so on each and every one of many kinds of sample {next(summaries)}"
            return f"Sure: {json.dumps({'archetype': summary})}"
        if "sums" in task["question"] and not task["tried"]:
            return json.dumps(task | {"question": "Arr, the sums?"})
        probes = [
            {"hypothesis": "another city", "question": task["question"] + " And Rome, Arr?"},
            {"hypothesis": "slang", "question": f"Arr! {task['question']}"},
            {"hypothesis": "capitals", "rename": {"table": "users", "column": "name", "to": "NAME value"}},
            {"hypothesis": "decoy", "add": {"table": "users", "columns": ["nickname"]}},
            {"rename": {"table": "users", "column": "name", "to": "city"}},
            7,
        ]
        return f"```json\n{json.dumps({'probes': probes})}\n```"

    def target(question, schema):
        sql = sound(question, schema)
        return None if "Arr" in question else sql and sql.replace('"NAME value"', "nam")

    with scripted(helper) as helper_server, scripted(writers.embedding) as embedding_server:
        options = [
            "--helper-endpoint",
            helper_server.url,
            "--helper-model",
            "h",
            "--embedding-endpoint",
            embedding_server.url,
        ]
        report = explore(serving(target), *options, "--embedding-model", "e", "--codex", "c.yaml", budget=45)
    found = {archetype["summary"].split()[0]: archetype for archetype in report["archetypes"]}
    assert len(report["archetypes"]) == 2 and (found["Pirate"]["samples"], found["Shouted"]["samples"]) == (3, 2)
    assert found["Pirate"]["example"]["hypothesis"] == "slang" and "Rome" not in json.dumps(explore.model.requests)
    assert report["discarded"] >= 4 and report["helper_malformed"] >= 1
    assert any(role == "probes" and task["known weaknesses"] for role, task in seen)
    assert report["calls"] == {
        "embedding": len(embedding_server.requests),
        "helper": len(helper_server.requests),
        "target": len(explore.model.requests),
    }
    assert not any(request["authorization"] for request in helper_server.requests + embedding_server.requests)
    assert len(yaml.safe_load((repo.path / "c.yaml").read_text())["entries"]) == 2
    assert failures_by_archetype(explore(serving(target), "--replay", "c.yaml")) == failures_by_archetype(report)


@pytest.mark.parametrize("layout", ["spider", "bird"])
def test_the_files_of_spider_and_bird_are_read(explore, repo, layout):
    def record(question, sql):
        layout_fields = (
            {"query": sql.replace("'", '"'), "sql": {"from": {}}}
            if layout == "spider"
            else {"SQL": sql, "evidence": "a tip"}
        )
        return {"db_id": "shop", "question": question, **layout_fields}

    create_sqlite(repo.path / "database/shop/shop.sqlite")
    (repo.path / "sqlpolicy.yaml").unlink()
    bad = [record("?", "SELECT nope FROM users"), record("?", "SELECT abs(-9223372036854775807 - 1)")]
    repo.write({"q.jsonl": json.dumps([*(record(*fields.values()) for fields in writers.records()), *bad], indent=4)})
    report = explore(serving(sound), "--db", "database", budget=150)
    assert (failures_by_archetype(report), report["initially_right"], report["discarded"]) == ({}, 5, 0)
    assert [skipped["origin"] for skipped in report["skipped"]] == ["q.jsonl: record 6", "q.jsonl: record 7"]
    assert all(
        ("Hint: a tip" in request["messages"][1]["content"]) == (layout == "bird") for request in explore.model.requests
    )
    assert not any("OSLO" in request["messages"][1]["content"] for request in explore.model.requests)


def describe_users(repo):
    folder = repo.path / "database_description"
    folder.mkdir()
    (folder / "Users.csv").write_bytes(
        "original_column_name,column_name,column_description,data_format,value_description\r\n"
        'Name ,,"what one is called,\r\nin full */",text,René or Zoë\r\nid,,the key beside ssn\r\n'.encode("cp1252")
    )


def prompts(explore):
    return [json.dumps(request["messages"], ensure_ascii=False) for request in explore.model.requests]


def test_the_descriptions_of_bird_are_in_the_prompt_unless_they_name_a_hidden_column(explore, repo):
    describe_users(repo)
    explore(serving(sound), "--scope", "question", budget=5)
    assert all("/* what one is called, in full * /; Values: René or Zoë */" in prompt for prompt in prompts(explore))
    assert prompts(explore) and not any("the key" in prompt for prompt in prompts(explore))
    repo.write({"database_description/Users.csv": "name,text\n"})
    explore(serving(sound), codes=(2,))
    assert "Users.csv:1: the heading has no column original_column_name" in explore.done.err


def test_a_long_name_and_values_under_no_heading_are_part_of_a_description(explore, repo):
    heading = "original_column_name,column_name,column_description,data_format,value_description,\n"
    rows = "total,sum in euros,,int,,\nbuyer,Buyer,who paid,int,,0 is a guest\n"
    repo.write({"database_description/orders.csv": heading + rows})
    explore(serving(sound), "--scope", "question", budget=1)
    assert "buyer int /* who paid; Values: 0 is a guest */, total int /* sum in euros */" in prompts(explore)[0]


def test_a_question_with_several_right_answers_is_left_out_unless_an_earlier_release_began_the_run(explore, repo):
    tied = {"question": "One from Oslo?", "sql": "SELECT id FROM users ORDER BY city LIMIT 1", "role": "app"}
    repo.write({"q.jsonl": json_lines([tied, *writers.records(role="app")])})
    report = explore(serving(sound), "--journal", "j", budget=1)
    assert (report["samples"], [skipped["origin"] for skipped in report["skipped"]]) == (5, ["q.jsonl:1"])
    header, _, *replies = (repo.path / "j").read_text().splitlines(keepends=True)
    (repo.path / "j").write_text("".join((header, *replies)))
    assert explore(serving(sound), "--journal", "j", budget=1)["samples"] == 6


def test_a_journal_from_before_the_descriptions_still_serves(explore, repo):
    explore(serving(sound), "--journal", "j", budget=5)
    header, _, *replies = (repo.path / "j").read_text().splitlines(keepends=True)
    (repo.path / "j").write_text("".join((header, *replies)))
    describe_users(repo)
    explore(serving(sound), "--journal", "j", budget=5)
    assert not explore.model.requests and "an earlier release began j" in explore.done.err


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        ([], '{"question": "a"}', "q.jsonl:1: a record needs a question, and its reference SQL"),
        ([], '{"question": 1, "sql": "a"}', "q.jsonl:1: question must be text"),
        ([], '\n{"question": "a", "sql": "SELECT 1", "role": "nobody"}', "q.jsonl:2: unknown role nobody"),
        ([], "[1]", "q.jsonl: record 1: a record must be a JSON object"),
        ([], "", "there is no question to start from"),
        (["--policy", "sqlpolicy.yaml"], '{"question": "a", "sql": "SELECT 1"}', "q.jsonl:1: the record has no role"),
        (["--db", "."], '{"question": "a", "sql": "SELECT 1", "db_id": "../x"}', "db_id must be the name"),
        (["--db", "schema.sql"], None, "cannot be read as a SQLite database"),
        (["--db", "mysql://u:hunter2@localhost/x"], None, "must be a PostgreSQL, a SQLite file"),
        (["--journal", "schema.sql"], None, "schema.sql: the output would overwrite a file of the schema"),
        (["--export-chat", "shop.db"], None, "given for two purposes"),
        (["--db", ".", "--export-chat", "shop.db"], None, "it is a database"),
        ([], '{"question": "a", "sql": "SELECT random()"}', "gives other rows each time"),
        ([], '{"question": "a", "sql": "SELECT id FROM users ORDER BY city LIMIT 1", "role": "app"}', "rows that tie"),
        (["--db", "none.duckdb"], '{"question": "a", "sql": "SELECT 1"}', "none.duckdb: no such DuckDB file"),
        (["--few-shot", "none.md"], None, "none.md"),
        (["--few-shot", "a.md", "--export-few-shot", "a.md"], None, "given for two purposes"),
        (["--strategy", "fixed", "--replay", "c.yaml"], None, "goes with neither a helper nor --replay"),
        (["--helper-model", "h"], None, "go together"),
        (["--regressions", "r"], None, "does not go with --questions"),
    ],
)
def test_bad_input_is_explained(explore, repo, options, text, cause):
    repo.write({} if text is None else {"q.jsonl": text})
    explore(serving(sound), *options, codes=[2])
    assert cause in explore.done.err and not explore.model.requests


def test_a_file_that_is_no_journal_is_left_alone(explore, repo):
    repo.write({"notes.txt": "my notes\n"})
    explore(serving(sound), "--journal", "notes.txt", codes=[2])
    assert "notes.txt:1: not a journal" in explore.done.err
    assert (repo.path / "notes.txt").read_text() == "my notes\n"
