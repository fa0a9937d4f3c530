"""What untrusted SQL may not do, whatever its role is granted. No message here names an object of the schema."""

from collections.abc import Iterator

from sqlpolicy import rules
from sqlpolicy.agent import functions
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import Analysis, Need
from sqlpolicy.catalog.objects import FIRST_USER_OID, DataType, Relation, Routine
from sqlpolicy.problems import NOWHERE, Problem, RefusedError
from sqlpolicy.sql import commands, tree
from sqlpolicy.sql.postgres.lower import QUERIES, lower_query
from sqlpolicy.sql.statement import Statement

LIMITS = {
    "multiple_statements": "only one statement may be sent",
    "writes": "only reading is allowed: no statement or function that changes or locks rows",
    "session": "the session and the transaction may not be changed",
    "commands": "only queries are allowed, and no other kind of statement",
    "system_catalogs": "system catalogs, and the functions and types that look into them, may not be used",
    "unsafe_functions": "no function may be used that sleeps, locks, signals, or reaches files or the network",
    "row_types": "a table's row type may not be used; name the columns",
}
"""Each with what is said when it is crossed. A policy lifts them under `guard: allow`."""
_SESSION = ("VariableSetStmt", "TransactionStmt", "DiscardStmt", "ConstraintsSetStmt")
_ON_ROWS = ("INSERT", "UPDATE", "DELETE")
Crossing = tuple[str, int]


def problem(limit: str, at: int = NOWHERE) -> Problem:
    return Problem(rules.GUARDED, LIMITS[limit], at)


def crossings(catalog: Catalog, visible: Catalog, statement: Statement, analysis: Analysis) -> Iterator[Crossing]:
    """The limits that one statement crosses, each with its place."""
    if statement.problem:
        return
    query = _query(statement)
    if query is None:
        command = statement.node.get("command")
        is_session = isinstance(command, commands.Use | commands.Transaction | commands.Declare)
        yield "session" if is_session or statement.kind in _SESSION else "commands", NOWHERE
    for need in analysis.needs:
        yield from ((each, need.at) for each in _of_need(need, in_query=query is not None))
    for use in analysis.uses:
        if use.action == "CHECK" and _holds_hidden(catalog, visible, use.target.oid):
            yield "row_types", use.at
    for node in tree.descendants(query):
        yield from _of_node(catalog, node)


def _query(statement: Statement) -> object:
    """None if it is no query. One that cannot be lowered has been refused already."""
    if command := statement.node.get("command"):
        return command if isinstance(command, commands.Query) and not command.into else None
    try:
        return lower_query(statement.kind, statement.node) if statement.kind in QUERIES else None
    except (RefusedError, RecursionError):
        return ()


def _of_need(need: Need, *, in_query: bool) -> Iterator[str]:
    """A view or a function of the schema may look into the catalogs, but may not write or sleep."""
    target = need.target
    if isinstance(target, Routine) and need.privilege == "EXECUTE":
        limit = functions.postgres_limit(target)
        yield from [limit] if limit and not (need.via and limit == "system_catalogs") else ()
    elif need.privilege in _ON_ROWS or (target.noun == "sequence" and need.privilege == "USAGE"):
        yield "writes"
    elif need.privilege not in ("SELECT", "USAGE") and in_query:
        yield "commands"
    if isinstance(target, Relation) and target.oid < FIRST_USER_OID and not need.via:
        yield "system_catalogs"


def _of_node(catalog: Catalog, node: object) -> Iterator[Crossing]:
    if not catalog.dialect.typed:
        if isinstance(node, tree.Call) and (limit := functions.other_limit(node.name[-1].lower())):
            yield limit, node.at
    elif isinstance(node, tree.Field) or (isinstance(node, tree.ColumnRef) and node.qualifier):
        if (node.name or "").lstrip("_") in functions.CATALOG_TYPES:  # `(x).regclass` is a cast
            yield "system_catalogs", node.at
        elif isinstance(node, tree.Field) and (node.name or "").startswith("_"):  # and `(x)._users` one to an array
            yield "row_types", node.at
    elif isinstance(node, tree.TypeName | tree.Call):
        name = node.name[-1]
        if name == "set_config":  # where it stands alone it is followed as a SET, and leaves no need
            yield "session", node.at
        if name.lstrip("_") in functions.CATALOG_TYPES:
            yield "system_catalogs", node.at
        if isinstance(node, tree.TypeName) and name.lstrip("_").startswith("pg_") and name != "pg_lsn":
            yield "system_catalogs", node.at


def _holds_hidden(catalog: Catalog, visible: Catalog, type_oid: int) -> bool:
    """Whether a value of the type has a field that is a hidden column, or that is shown as an object's name."""
    pending = [type_oid]
    for oid in pending:
        relation, shown, domain = catalog.get(Relation, oid), visible.get(Relation, oid), catalog.get(DataType, oid)
        if relation and (oid < FIRST_USER_OID or not shown or len(shown.columns) < len(relation.columns)):
            return True
        inner = [each.type for each in relation.columns] if relation else [domain.base] if domain else []
        if any(each and each.name in functions.CATALOG_TYPES for each in inner):
            return True
        pending += {each.oid for each in inner if each and each.oid and each.oid not in pending}
    return False
