"""The limits on a result's bytes, and on the memory and time of an embedded engine."""

import socket
import sqlite3
from contextlib import closing

import duckdb
import pytest

from sqlpolicy import Guard, GuardedDatabase, SqlPolicyError
from sqlpolicy.guard.drivers.pool import Pool
from sqlpolicy.guard.drivers.read_limit import read_limit
from sqlpolicy.guard.drivers.workers import Isolated, Workers
from sqlpolicy.guard.execution import Bounds, QueryError, database_at

SMALL = Bounds(size=100_000)
TOO_LARGE = "more than 100,000 bytes"


def test_no_byte_past_the_limit_reaches_the_driver():
    client, server = socket.socketpair()
    client.settimeout(60)
    received = b""
    with client, server:
        with read_limit(client.fileno(), Bounds(size=5), is_open=lambda: True):
            client.sendall(b"ask")
            server.sendall(server.recv(9) + b"ed")
            assert client.recv(9) == b"asked"
        server.sendall(b"no limit")
        assert client.recv(9) == b"no limit"
        server.sendall(b"too long")
        with (
            pytest.raises(QueryError, match="5 bytes"),
            read_limit(client.fileno(), Bounds(size=5), is_open=lambda: True),
        ):
            while data := client.recv(9):
                received += data
            raise ConnectionError
    assert received == b"too l"


@pytest.mark.parametrize("is_pooled", [False, True])
def test_postgres_may_not_send_more_in_rows_or_errors(server, is_pooled):
    with closing(Pool(1)) as pool:
        address = f"postgresql://postgres@/postgres?host={server.folder}"
        database = database_at(address, ["public"], ["postgres"], pool if is_pooled else None)
        for sql in (
            "SELECT repeat('x', 2000000)",
            "SELECT repeat('x', 2000) FROM generate_series(1, 100)",
            "SELECT repeat('x', 2000000)::int",
            "SELECT repeat('x', (n - 1) / 100 * 2000000) FROM generate_series(1, 101) n",
        ):
            with pytest.raises(QueryError, match=TOO_LARGE):
                database.run(sql, SMALL)
            assert database.run("SELECT repeat('x', 90000)", SMALL).rows == [("x" * 90_000,)]


def test_mariadb_may_not_either_and_a_lost_connection_is_no_timeout(mariadb):
    database = database_at(f"mysql://root@localhost/mysql?unix_socket={mariadb.socket}", [], [])
    with pytest.raises(QueryError, match=TOO_LARGE):
        database.run("SELECT repeat('x', IF(seq = 101, 2000000, 1)) FROM seq_1_to_101", SMALL)
    assert database.run("SELECT seq FROM seq_1_to_1000000", SMALL).truncated
    with pytest.raises(QueryError, match=r"more than 0\.05 seconds"):
        database.run("SELECT sum(a.seq * b.seq) FROM seq_1_to_1000000 a, seq_1_to_1000000 b", Bounds(0.05))
    with pytest.raises(SqlPolicyError, match="killed"):
        database.run("KILL connection_id()", SMALL)


def embedded_file(engine, folder):
    path = folder / f"shop.{engine}"
    with closing((sqlite3 if engine == "sqlite" else duckdb).connect(str(path))) as connection:
        connection.execute("CREATE TABLE t (id int)")
    return str(path)


def test_the_model_is_told_what_to_do_about_a_large_result(repo, ask):
    file = embedded_file("sqlite", repo.path)
    guard = Guard(
        repo.policy("dialect: sqlite\nroles: {app: {grants: {t: [select]}}}", "CREATE TABLE t (id int)"), "app"
    )
    assert "ask for fewer rows" in GuardedDatabase(guard, file, max_bytes=4).run("SELECT 'éé' a").feedback
    assert GuardedDatabase(guard, file, max_bytes=5).run("SELECT 'éé' a").rows == [("éé",)]
    run = ask("SELECT 'abc' a", "SELECT 'ab' a", options=["--db", file, "--max-bytes", "3"])
    assert run.code == 0 and "more than 3 bytes" in str(ask.requests[1])


@pytest.mark.parametrize(
    ("engine", "huge"), [("sqlite", "zeroblob(900000000)"), ("duckdb", "length(repeat(random()::text, 200000000))")]
)
def test_an_embedded_engine_has_only_the_memory_of_its_worker(tmp_path, monkeypatch, engine, huge):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "subprocess.py").write_text("raise SystemExit('the project is no place to import from')")
    with closing(Workers(300 * 2**20)) as workers:
        database = Isolated(database_at(embedded_file(engine, tmp_path), ["main"], []), workers)
        with pytest.raises(QueryError, match="too much memory"):
            database.run(f"SELECT {', '.join([huge] * 3)}", SMALL)
        with pytest.raises(QueryError, match=TOO_LARGE):
            database.run("SELECT printf('%200000s', 'x')", SMALL)
        with pytest.raises(QueryError, match="nothing") as error:
            database.run("SELECT nothing_here FROM t", SMALL)
        assert error.value.is_about_query_text
        assert database.run("SELECT count(*) FROM t", SMALL).rows == [(0,)]


def test_duckdb_is_told_of_the_limit_on_memory_so_that_it_drops_what_it_has_read(tmp_path):
    database = database_at(embedded_file("duckdb", tmp_path), ["main"], [])
    settings = database.run("SELECT current_setting('memory_limit'), current_setting('threads')", Bounds(memory=2**28))
    assert settings.rows == [("128.0 MiB", 1)]


def test_what_duckdb_cannot_hand_over_is_a_short_error(tmp_path):
    database = database_at(embedded_file("duckdb", tmp_path), ["main"], [])
    for sql in (
        "SELECT INTERVAL 2000000000 MONTH",
        "SELECT repeat('x', 1000000)::int",
        f"SELECT '{'x' * 200_000}' LIMIT 0",
    ):
        with pytest.raises(QueryError) as error:
            database.run(sql, SMALL)
        assert len(str(error.value)) <= 10_000


def test_a_worker_that_overruns_or_dies_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlpolicy.guard.drivers.workers._GRACE_SECONDS", 0.1)
    one_slow_call = "SELECT instr(printf('%.*c', 8000000, 'a'), printf('%.*c', 4000000, 'a') || 'b')"
    with closing(Workers(300 * 2**20)) as workers:
        database = Isolated(database_at(embedded_file("sqlite", tmp_path), [], []), workers)
        with pytest.raises(QueryError, match=r"more than 0\.1 seconds"):
            database.run(one_slow_call, Bounds(0.1))
        assert database.run("SELECT 1", SMALL).rows == [(1,)]
        (idle,) = workers._idle
        idle.process.kill()
        idle.process.wait()
        assert database.run("SELECT 2", SMALL).rows == [(2,)]
