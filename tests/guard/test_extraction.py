"""Finding the SQL in a model's reply."""

import json

import pytest

from sqlpolicy.guard.endpoint import Reply
from sqlpolicy.guard.extraction import extract
from sqlpolicy.sql.dialect import POSTGRES

GOOD = "SELECT name FROM users"
CTES = "WITH a AS (SELECT 1 AS x),\n\nb AS (SELECT x FROM a)\n\nSELECT x FROM b"
NESTED = "SELECT name FROM users WHERE id IN (SELECT user_id FROM orders)"


@pytest.mark.parametrize(
    ("reply", "sql"),
    [
        (GOOD, GOOD),
        (f"Sure!\n\n```sql\n{GOOD};\n```\nThis selects the names.", f"{GOOD};"),
        (f"```\n{CTES}\n```", CTES),
        (f"~~~postgresql\r\n{GOOD}\r\n~~~", GOOD),
        (f"Here: ```sql {GOOD}``` and done.", GOOD),
        (f"```sql fence\n{GOOD};\n```", f"{GOOD};"),
        (f'```sql title="names.sql"\n{GOOD}\n```', GOOD),
        (f"```sql ({GOOD})\n```", f"({GOOD})"),
        (f"1. Run this:\n\n   ```sql\n   {GOOD}\n   ```", GOOD),
        (f"```sql\n{GOOD}", GOOD),
        (f"```sql\nSELECT 1\n```\nNo, wait:\n```sql\n{GOOD}\n```\n```\n name\n Ann\n```", GOOD),
        (f"```sql\n{GOOD}\n```\ngiven\n```sql\nCREATE TABLE users (name text);\n```", GOOD),
        (f"```sql\n-- names\n{GOOD}\n```", f"-- names\n{GOOD}"),
        (f"```sql\n{GOOD}; DROP TABLE users\n```", f"{GOOD}; DROP TABLE users"),
        (f"<think>Try ```sql\nSELECT 1\n```</think>\n{GOOD}", GOOD),
        (f"Use `{GOOD}` on the `users` table.", GOOD),
        (f"<sql>{GOOD}</sql>", GOOD),
        (json.dumps({"sql": GOOD}), GOOD),
        (f"```json\n{json.dumps({'query': GOOD})}\n```", GOOD),
        (f"With that schema, select the names:\n{CTES}\n\nThis gives one row.", CTES),
        (f"The query is {GOOD}; It lists them.", f"{GOOD};"),
        (f"The answer is {GOOD}.", GOOD),
        ("SQL: select name\nfrom users\nWhere id = 1\nHope that helps!", "select name\nfrom users\nWhere id = 1"),
        (f"Try:\n{GOOD}\n\nWHERE id = = 1", f"{GOOD}\n\nWHERE id = = 1"),
        ("Try:\nWITH a AS (SELECT 1,)\nSELECT 2", "WITH a AS (SELECT 1,)\nSELECT 2"),
        ("SELECT 'a\nThe end; ```' FROM users", "SELECT 'a\nThe end; ```' FROM users"),
        ("(SELECT 1) UNION (SELECT 2)", "(SELECT 1) UNION (SELECT 2)"),
        (f"{NESTED};\n\nThe subquery `SELECT user_id FROM orders` finds buyers.", f"{NESTED};"),
        (f"```sql\n{NESTED}\n```\nOf that,\n```sql\nSELECT user_id\nFROM orders;\n```", NESTED),
        ("SELECT\n  Name,\n  Id\nFROM users;\n\nThis lists them.", "SELECT\n  Name,\n  Id\nFROM users;"),
        (f"```sql\n# names\n{GOOD}\n```", f"# names\n{GOOD}"),
        ("```sql\nFROM users SELECT name\n```", "FROM users SELECT name"),
        (f"{GOOD};\n\nNOTE: it lists them.", f"{GOOD};"),
        ("I would select nothing, with regret.", ""),
        ("<think>SELECT 1", ""),
        ("", ""),
    ],
)
def test_the_sql_is_found(reply, sql):
    assert extract(Reply(reply), POSTGRES) == sql


@pytest.mark.parametrize(
    ("reply", "sql"),
    [(GOOD, ""), (f"```sql\n{GOOD}", ""), (f"```sql\n{GOOD}\n", ""), (f"```sql\n{GOOD}\n```\nIt", GOOD)],
)
def test_of_a_reply_that_was_cut_off_only_a_closed_fence_counts(reply, sql):
    assert extract(Reply(reply, is_cut=True), POSTGRES) == sql


TAGS = [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]"), ("", "</seed:think>")]


@pytest.mark.parametrize(("opening", "closing"), TAGS)
def test_a_draft_in_the_reasoning_is_not_the_answer(opening, closing):
    reasoning = f"{opening}Let's try:\n```sql\nSELECT 1\n```\nThat's wrong."
    assert extract(Reply(reasoning, is_cut=True), POSTGRES) == ""
    assert extract(Reply(f"{reasoning}{closing}Here's one:\n{GOOD}"), POSTGRES) == GOOD
    assert extract(Reply(f"{reasoning}{closing}Use\n```sql\n{GOOD}\n```\nIt", is_cut=True), POSTGRES) == GOOD


@pytest.mark.parametrize("tag", ["<think>", "</think>", "[/THINK]"])
@pytest.mark.parametrize("value", ["'{}'", "'%it''s {}%'", "'a\n{}\nb'", "$${}$$", '"{}"'])
@pytest.mark.parametrize("layout", ["{}", "```sql\n{}\n```", "<think>It's {}</think>\n{}"])
def test_a_tag_in_a_string_is_part_of_the_query(tag, value, layout):
    sql = f"{GOOD} WHERE name = {value.format(tag)} AND id = 1"
    assert extract(Reply(layout.format(sql, sql)), POSTGRES) == sql
