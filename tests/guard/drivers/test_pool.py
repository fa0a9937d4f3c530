"""A connection from the pool is as good as a new one."""

from contextlib import closing
from threading import Timer

import pytest

from sqlpolicy import Guard, SqlPolicyError
from sqlpolicy.guard.drivers import pool as pool_module
from sqlpolicy.guard.drivers.base import Bounds, Request
from sqlpolicy.guard.drivers.pool import Pool
from sqlpolicy.guard.service.shared_database import SharedDatabase

STATE = """
    SELECT current_user::text, current_setting('work_mem'), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
        to_regclass('pg_temp.kept'), (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_cursors WHERE name = 'held'), (SELECT count(*) FROM pg_listening_channels())
"""


@pytest.fixture
def lend(server):
    with server.database() as admin, closing(Pool(1)) as pool:
        address = f"postgresql://postgres@/{admin.info.dbname}?host={server.folder}"

        def connected(*settings):
            return pool.connected(address, Request(dict.fromkeys(settings, "")))

        connected.admin = admin
        connected.guarded = lambda guard: SharedDatabase(guard, address, Bounds(), pool, None)
        yield connected


def test_nothing_of_a_session_is_left_for_the_next(lend):
    lend.admin.execute("CREATE ROLE other")
    with lend() as connection:
        process, new = connection.info.backend_pid, connection.execute(STATE).fetchone()
        connection.execute(
            "SET work_mem = 99; SELECT pg_advisory_lock(1); CREATE TEMP TABLE kept (); PREPARE p AS SELECT 1;"
            "DECLARE held CURSOR WITH HOLD FOR SELECT 1; LISTEN news; SET ROLE other; COMMIT"
        )
        assert all(old != changed for old, changed in zip(new, connection.execute(STATE).fetchone(), strict=True))
    with lend() as connection:
        assert (connection.info.backend_pid, connection.execute(STATE).fetchone()) == (process, new)


def test_a_setting_that_an_earlier_query_had_is_null_and_not_empty(lend):
    with lend("app.tenant") as connection:
        process = connection.info.backend_pid
        connection.execute("SELECT set_config('app.tenant', '7', true)")
    with lend("app.tenant", "app.user") as connection:
        assert connection.info.backend_pid == process
    for _ in range(2):
        with lend("app.user") as connection:
            assert connection.execute("SELECT current_setting('app.tenant', true)").fetchone() == (None,)


FUNCTIONS = """
CREATE FUNCTION with_clause() RETURNS int LANGUAGE sql SET app.mark = 'x' AS 'SELECT 1';
CREATE FUNCTION outer_one() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'SELECT with_clause()';
CREATE FUNCTION dynamic() RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SET app.mark = 1'; RETURN 1; END $$;
CREATE FUNCTION mark() RETURNS text LANGUAGE sql SET search_path = '' AS $$ SELECT current_setting('app.mark', true) $$;
CREATE FUNCTION process() RETURNS int LANGUAGE sql AS 'SELECT pg_backend_pid()';
CREATE TABLE secured (id int); ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE POLICY marked ON secured USING (with_clause() = 1);
"""
NOT_IN_THE_SCHEMA = """
CREATE FUNCTION unlisted() RETURNS int LANGUAGE sql SET app.mark = 'x' AS 'SELECT 1';
CREATE ROLE app; GRANT SELECT ON secured TO app; INSERT INTO secured VALUES (1);
"""


def test_a_setting_that_a_function_made_does_not_reach_the_next_query(lend, repo):
    lend.admin.execute(FUNCTIONS + NOT_IN_THE_SCHEMA)
    policy = repo.policy("functions: [dynamic, unlisted]\nroles: {app: {grants: {secured: [select]}}}", FUNCTIONS)
    database = lend.guarded(Guard(policy, "app"))
    for sql in ("SELECT with_clause()", "SELECT outer_one()", "SELECT dynamic()", "SELECT unlisted()", "TABLE secured"):
        assert database.run(sql).rows == [(1,)]
        assert database.run("SELECT mark()").rows == [(None,)], sql
    first, second = (database.run("SELECT mark(), process()").rows for _ in range(2))
    assert first and first == second


def test_a_connection_that_died_is_replaced(lend):
    with lend() as connection:
        process = connection.info.backend_pid
    lend.admin.execute("SELECT pg_terminate_backend(%s, 60000)", [process])
    with pytest.raises(SqlPolicyError, match="terminating connection"), lend() as connection:
        assert connection.info.backend_pid != process
        connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    with lend() as connection:
        assert connection.execute("SELECT 1").fetchone() == (1,)


def test_a_query_waits_for_a_server_that_refuses_connections_for_a_moment(lend, server):
    with lend() as connection:
        process, name = connection.info.backend_pid, connection.info.dbname
    with server.connect() as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(%s, 60000)", [process])
        reopening = Timer(0.3, admin.execute, [f"ALTER DATABASE {name} ALLOW_CONNECTIONS true"])
        reopening.start()
        with lend() as connection:
            assert connection.info.backend_pid != process
        reopening.join()


def test_there_are_no_more_connections_than_the_size(lend, monkeypatch):
    with lend():
        monkeypatch.setattr(pool_module, "_WAIT_SECONDS", 0)
        monkeypatch.setattr(pool_module, "_POLL_SECONDS", 0.2)
        with pytest.raises(SqlPolicyError, match="no connection within"), lend():
            pass


def test_a_wrong_address_is_an_error_at_once_and_without_the_password(server, caplog):
    address = f"postgresql://nobody:hunter22@/postgres?host={server.folder}"
    with pytest.raises(SqlPolicyError, match="does not exist") as error, Pool(1).connected(address, None):
        pass
    assert "hunter22" not in str(error.value) and caplog.records == []
