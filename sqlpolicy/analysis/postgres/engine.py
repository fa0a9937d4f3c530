"""The engine for PostgreSQL."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlpolicy.analysis.engine import Engine
from sqlpolicy.analysis.postgres.kinds import kind_of
from sqlpolicy.analysis.postgres.session import PostgresSession
from sqlpolicy.analysis.resolver.names import SearchPath
from sqlpolicy.analysis.state import Settings, State
from sqlpolicy.catalog.builtins import new_database
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Routine, Trigger
from sqlpolicy.sql.postgres import tokens
from sqlpolicy.sql.postgres.statements import statements
from sqlpolicy.sql.tree import Name

if TYPE_CHECKING:
    from sqlpolicy.analysis.body_steps import Body
    from sqlpolicy.analysis.postgres.loader import PostgresLoader


class PostgresEngine(Engine):
    statements = staticmethod(statements)
    kind_of = staticmethod(kind_of)
    name_end = staticmethod(tokens.name_end)

    def empty_catalog(self, version: int, database: str) -> Catalog:
        catalog = new_database(version).fork()
        catalog.put(replace(catalog.database, name=database))
        return catalog

    def new_loader(self, catalog: Catalog, search_path: Name, *, exact: bool) -> PostgresLoader:
        from sqlpolicy.analysis.postgres.loader import PostgresLoader

        return PostgresLoader(catalog, search_path, exact=exact)

    def new_session(
        self, catalog: Catalog, settings: Settings, path: SearchPath, *, from_file: bool
    ) -> PostgresSession:
        session = PostgresSession(catalog, settings, path)
        session.from_file = from_file
        return session

    def body_steps(self, state: State, routine: Routine | None, trigger: Trigger | None = None) -> Body:
        from sqlpolicy.analysis.postgres import body_steps

        assert routine
        return body_steps.read(state, routine, trigger)
