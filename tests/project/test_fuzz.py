"""Mangled input: our own lexing agrees with the server's parser, and nothing ends in a traceback."""

import json
from contextlib import suppress
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from sqlpolicy import Policy, PolicyError
from sqlpolicy.policy.conformance import conforms
from sqlpolicy.policy.document import read
from sqlpolicy.policy.validation import schema
from sqlpolicy.sql.postgres import native, nodes, tokens
from sqlpolicy.sql.postgres.native import ParseError
from sqlpolicy.sql.postgres.statements import psql_statements
from testkit import DATA, ROOT, cases
from testkit.repository import POLICY, SCHEMA

SQL_PIECES = [
    *"SELECT SELECT FROM t id CREATE RULE BEGIN ATOMIC END CASE NOT IN UESCAPE COPY STDIN DO DECLARE".split(),
    *"; ; ; , ( ) [ ] . ' '' \" E' U&' U&\" B' $$ $a$ $1 -- /* */ + - @ < = :: : * 1 1. 1e 0x _ é \\".split(),
    *(" ", " ", " ", " ", "\n", "\r", "\t", "'a'", '"b"', "\\'", "\\xff", "\\u00", "; SELECT 1", "/* ; */", "-- ;\n"),
]
YAML_PIECES = [*"&a *a <<: !!set --- ... ? | > - [ ] { } , : # ' \" * . ~ 010 no %YAML".split(), "\n", "\t", "  ", "\0"]
sql_texts = st.lists(st.sampled_from(SQL_PIECES), max_size=40).map("".join)
rngs = st.integers(0, 2**32).map(Random)


def mangled(rng, text, pieces):
    """The text with a few words cut out, copied from elsewhere in it, or taken from `pieces`."""
    words = text.split(" ")
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(words) + 1)
        words[start : start + rng.choice((0, 1, 1, 2))] = rng.sample([*words, "", ""] * 3 + pieces, rng.randint(0, 2))
    return " ".join(words)


@settings(max_examples=1500)
@given(sql_texts, st.integers(1, 24))
def test_scanning_in_windows_gives_the_tokens_of_one_scan(text, size):
    data = text.encode()
    with patch.multiple(tokens, _FIRST_WINDOW_BYTES=size, _MAX_WINDOW_BYTES=size):
        scanned = [token[:3] for token in tokens.tokens(data)]
    try:
        whole = native.scan(data)
        assert scanned == [
            (kind, token.start, token.end) for kind, token in zip(native.token_kinds(whole), whole, strict=True)
        ]
    except ParseError:
        assert tokens.BAD in [kind for kind, _, _ in scanned]


@settings(max_examples=1500)
@given(sql_texts.filter(lambda text: "\\" not in text and "STDIN" not in text))
def test_splitting_agrees_with_the_parser(text):
    data = f"SELECT 1 {text}".encode()
    statements = list(psql_statements(data))
    try:
        parsed = native.parse(tokens.without_comments(data))
    except ParseError:
        assert any(statement.problem for statement in statements)
    else:
        assert [statement.tag for statement in statements] == [nodes.untag(node["stmt"])[0] for node in parsed]


@pytest.mark.parametrize("suite", cases.suites(), ids=lambda suite: suite.name)
def test_a_mangled_statement_gets_a_verdict(suite):
    policy = Policy.from_sql(cases.schema(suite))
    texts = [case.sql for path in cases.files(suite) for case in cases.read(path)]

    @settings(max_examples=750)
    @given(rngs)
    def check(rng):
        sql = mangled(rng, rng.choice(texts), SQL_PIECES)
        verdict = policy.check(sql, rng.choice(("postgres", "pg_monitor")))
        assert verdict.allowed == (not verdict.findings)
        assert all(1 <= finding.line <= len(sql.splitlines()) + 1 for finding in verdict.findings)

    check()


@settings(max_examples=300)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gets_a_verdict(text):
    assert not Policy.from_sql(SCHEMA).check(f"SELECT ssn FROM users; {text}", "pg_monitor").allowed


@pytest.mark.parametrize("path", sorted(DATA.glob("replay/*.sql")), ids=lambda path: path.name)
def test_a_mangled_schema_loads_or_names_its_line(path):
    @settings(max_examples=100)
    @given(rngs)
    def load(rng):
        try:
            Policy.from_sql(mangled(rng, path.read_text(encoding="utf-8"), SQL_PIECES))
        except PolicyError as error:
            assert str(error).split(":")[1].isdigit()

    load()


def test_a_mangled_policy_loads_or_names_its_file(repo):
    example = (ROOT / "policies/bookshop.yaml").read_text(encoding="utf-8")
    repo.write_default_project({"q/a.sql": "SELECT * FROM users"})
    codes = set()

    @settings(max_examples=500)
    @given(rngs)
    def lint(rng):
        repo.write({"sqlpolicy.yaml": mangled(rng, POLICY, YAML_PIECES + example.split(" ")[::9]).encode()})
        run = repo.run("lint")
        codes.add(run.code)
        assert run.code != 2 or run.err.count("sqlpolicy.yaml:") or "nothing to check" in run.err

    lint()
    assert codes >= {1, 2}


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*YAML_PIECES, "version: 1\n", "roles: ", "a", "a: "]), max_size=30).map("".join))
def test_yaml_soup_is_a_policy_or_a_policy_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "soup.yaml"
    path.write_text(text, encoding="utf-8")
    with suppress(PolicyError):
        Policy.load(path)
        assert "roles" in text


def test_the_quick_test_of_a_policy_agrees_with_jsonschema():
    example = (ROOT / "policies/bookshop.yaml").read_text(encoding="utf-8")
    validator = Draft202012Validator(schema())
    answers = set()

    @settings(max_examples=400)
    @given(rngs)
    def agrees(rng):
        with suppress(PolicyError):
            document = read(mangled(rng, example, YAML_PIECES), "")
            valid = validator.is_valid(document)
            answers.add(valid)
            assert conforms(document, schema(), schema()["$defs"]) == valid

    agrees()
    assert answers == {True, False}


@pytest.mark.parametrize("suffix", ["sql", "psql", "py", "md", "jsonl"])
def test_a_mangled_file_gets_findings_inside_it(repo, suffix):
    sql = "-- name: A :one\n SELECT ssn , tags[:a] FROM users WHERE id = %s AND name = ? \\gset\n -- name: b\n TABLE é"
    text = {
        "py": f"q = {sql!r} \nc . execute ( q , 1 )",
        "md": f"> ```sql\n> {sql} \n```",
        "jsonl": json.dumps({"sql": sql}),
    }
    pieces = [*SQL_PIECES, *YAML_PIECES, "{{", "}}", "{% if", "%}", "\\copy", "\\set", "sqlc.embed(", "-- sqlpolicy:"]
    repo.write_default_project()

    @settings(max_examples=100)
    @given(rngs)
    def lint(rng):
        data = mangled(rng, text.get(suffix, sql), pieces).encode()
        lines = [*data.splitlines(), b""]
        for finding in repo.write({f"q/a.{suffix}": data}).report()["findings"]:
            assert 1 <= finding["column"] <= len(lines[finding["line"] - 1]) + 1

    lint()
