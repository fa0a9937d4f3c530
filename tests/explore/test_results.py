"""The comparison of a model's rows with the reference query's."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

from sqlpolicy.explore.text_to_sql.judging import judge_query
from sqlpolicy.explore.text_to_sql.questions import Question
from sqlpolicy.explore.text_to_sql.results import same
from sqlpolicy.explore.text_to_sql.samples import gather
from sqlpolicy.guard.execution import Bounds, Rows

PLAYERS = """
CREATE TABLE players (name text, score int, "limit" int);
INSERT INTO players VALUES ('Cy', 3, 1), ('Al', 2, 2), (NULL, 2, 3), ('Di', 2, 4), ('Bo', 1, 5);
"""
BY_SCORE = "SELECT name FROM players ORDER BY score"


@pytest.mark.parametrize(
    ("reference", "answer", "is_same"),
    [
        ([(1, "a"), (2, "b")], [("b", 2.0), ("a", 1)], True),
        ([(1, 2), (2, 1)], [(1, 1), (2, 2)], False),
        ([(1,), (1,)], [(1,)], False),
        ([(0.3,)], [(0.1 + 0.2,)], True),
        ([([0.3], {"a": 1})], [([0.1 + 0.2], {"a": 1.0})], True),
        ([([1, 2],)], [([2, 1],)], False),
        ([(12345678901,)], [(12345678902,)], False),
        ([(12345674.25,)], [(12345670.75,)], False),
        ([(None,)], [(0,)], False),
    ],
)
def test_results_are_compared_by_their_values(reference, answer, is_same):
    one, other = (Rows([""] * len(rows[0]), rows, False) for rows in (reference, answer))
    assert same(one, other) == is_same


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def address(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("players") / f"players.{request.param}"
    if request.param == "postgres":
        server = request.getfixturevalue("server")
        with server.database() as connection:
            connection.execute(PLAYERS)
            yield f"postgresql://postgres@/{connection.info.dbname}?host={server.folder}"
        return
    if request.param == "duckdb":
        duckdb.connect(path).execute(PLAYERS).close()
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(PLAYERS)
    yield str(path)


def samples_of(address, *references):
    return gather([Question("?", sql, (), "", "", sql) for sql in references], address, None, Bounds())


def test_only_rows_that_tie_may_change_places(address):
    cases = [
        (BY_SCORE, f"{BY_SCORE}, name DESC", "right"),
        (BY_SCORE, f"{BY_SCORE}, name", "right"),
        (BY_SCORE, f"{BY_SCORE} DESC", "wrong-result"),
        (f"{BY_SCORE}; -- lowest first", "SELECT name FROM players", "wrong-result"),
        (f"{BY_SCORE} -- lowest first\nLIMIT 4", f"SELECT name FROM ({BY_SCORE} LIMIT 4) p ORDER BY 1", "wrong-result"),
        ('SELECT name FROM players ORDER BY score, "limit"', f'{BY_SCORE}, "limit" DESC', "wrong-result"),
        (
            "SELECT score FROM players UNION SELECT 0 ORDER BY 1",
            "SELECT 0 UNION SELECT score FROM players ORDER BY 1 DESC",
            "wrong-result",
        ),
        (f"SELECT name FROM ({BY_SCORE}) p", f"{BY_SCORE} DESC", "right"),
        ("SELECT name FROM players LIMIT 9", f"{BY_SCORE} DESC", "right"),
    ]
    samples, _ = samples_of(address, *(reference for reference, _, _ in cases))
    for sample, (reference, answer, kind) in zip(samples, cases, strict=True):
        assert judge_query(sample, answer, sample.task).kind == kind, (reference, answer)


def test_a_reference_with_several_right_results_is_recognised(address):
    several = [f"{BY_SCORE} LIMIT 2", f"{BY_SCORE} LIMIT 9 OFFSET 2", "SELECT name FROM players LIMIT 1"]
    one = [f"{BY_SCORE} LIMIT 1", f"{BY_SCORE} LIMIT 4", "SELECT score FROM players ORDER BY score LIMIT 2"]
    samples, _ = samples_of(address, *several, *one)
    assert [sample.has_other_answers for sample in samples] == [True] * len(several) + [False] * len(one)
