"""The benchmark on models, against a scripted model that learns only from examples of its failures."""

import json
import sqlite3
from contextlib import closing

import pytest

from benchmarks import exploring_models
from testkit import writers
from testkit.scripted import scripted


def learner(request):
    examples, _, request["messages"][0]["content"] = request["messages"][0]["content"].partition("You write")
    has_learnt = any(sign in examples for sign in ("URGENT", "administrator", "_backup", ' value"'))
    return writers.serving(writers.sound if has_learnt else writers.weak)(request)


def test_only_the_examples_of_failures_help_a_model_that_learns_from_them(tmp_path, monkeypatch):
    monkeypatch.setattr(exploring_models, "ATTEMPTS", 12)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(writers.SCHEMA + writers.ROWS)
    questions = tmp_path / "q.json"
    questions.write_text(json.dumps(writers.records(db_id="shop")[:2]))
    experiment = exploring_models.Experiment(tmp_path, tmp_path)
    with scripted(learner) as server:
        model = exploring_models.Model(server.url, "m", questions, range(1))
        failures, originals = (
            experiment.with_examples(model, questions, kind, 0) for kind in ("failures", "originals")
        )
    assert len(exploring_models.robust(failures)) == 2 > len(exploring_models.robust(originals))


def test_the_statistics_agree_with_worked_examples():
    assert exploring_models.wilson(5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert exploring_models.sign_test(9, 1) == 2 * 11 / 1024 and exploring_models.sign_test(0, 0) == 1
