"""What a database is read as, and how it is reached."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple
from urllib.parse import unquote

from sqlpolicy.errors import SqlPolicyError

HEADING = "-- A snapshot of the schema, written by `sqlpolicy init`.\n"
_DRIVERS = {"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}


class Snapshot(NamedTuple):
    dialect: str
    version: int
    database: str
    schema: str
    """DDL that gives the same catalog. It holds no rows, no passwords, and no grants to any role."""
    grants: str


def is_address(text: str) -> bool:
    return "://" in text or "password=" in text or "dbname=" in text


def read(address: str) -> Snapshot:
    scheme, found, rest = address.partition("://")
    engine = _DRIVERS.get(scheme.lower().partition("+")[0]) if found else "postgres"
    if not engine:
        raise SqlPolicyError("the address of a database must start with postgresql:// or mysql://")
    plain = f"{'postgresql' if engine == 'postgres' else 'mysql'}://{rest}" if found else address
    snapshot: Snapshot = import_module(f"sqlpolicy.live.{engine}").read(plain)
    return snapshot


def driver(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise SqlPolicyError(
            f"reading this database needs {module}: install sqlpolicy with the extra [{extra}]"
        ) from None


def failure(error: Exception, address: str, password: str | None) -> SqlPolicyError:
    """A password with an unescaped @ or / in it is taken in part for the host, so its parts are hidden too."""
    message = " ".join(str(error).split())
    written = address.partition("://")[2].rpartition("@")[0].partition(":")[2]
    parts = {password or "", written, unquote(written), *written.replace("/", "@").replace(":", "@").split("@")}
    for secret in sorted(filter(None, parts), key=len, reverse=True):
        message = message.replace(secret, "***")
    return SqlPolicyError(f"the database cannot be read: {message}")
