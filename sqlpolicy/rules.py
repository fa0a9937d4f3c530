"""Every rule and its text. The docs, `--help` and the reports all read it from here."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    summary: str
    explanation: str
    severity: str = "error"


TABLE_DENIED = Rule(
    "table-denied",
    "The role lacks a privilege on a table or view.",
    "The role holds the privilege on no column of the table, or the statement needs it on the table as a whole "
    "(DELETE, TRUNCATE, LOCK). `count(*)` needs SELECT on at least one column, and `FOR UPDATE` needs UPDATE on one.",
)
COLUMN_DENIED = Rule(
    "column-denied",
    "The role lacks a privilege on a column.",
    "A column is read wherever it is named, not only in the select list. `*` and a whole-row reference such as "
    "`to_jsonb(u)` read every column, and USING and NATURAL read the join columns of both sides.",
)
SCHEMA_DENIED = Rule(
    "schema-denied",
    "The role lacks USAGE or CREATE on a schema.",
    "Naming anything in a schema needs USAGE on it, and creating something there needs CREATE.",
)
SEQUENCE_DENIED = Rule(
    "sequence-denied",
    "The role lacks a privilege on a sequence.",
    "`nextval`, `currval` and `setval` each need a privilege on their sequence. So does an INSERT that leaves a "
    "serial column to its default. Identity columns need none.",
)
FUNCTION_DENIED = Rule(
    "function-denied",
    "The role may not execute a function or procedure.",
    "PostgreSQL lets everyone execute a new function. There this is reported where that was revoked or denied, also "
    "when the call comes from a view, a default, a constraint or an operator. Most other engines need a grant.",
)
STATEMENT_DENIED = Rule(
    "statement-denied",
    "The statement needs ownership, a role or a setting that the role lacks.",
    "Changing an object needs ownership of it. Some statements need a superuser, a predefined role or a privilege on "
    "the database, and an INSERT under row security needs a row policy that applies to the role.",
)
UNKNOWN_TABLE = Rule(
    "unknown-table",
    "No such table, view, sequence or alias.",
    "The name matches nothing in the schema or in the query. Case counts as it does in the engine, and an alias hides "
    "the table's own name.",
)
UNKNOWN_COLUMN = Rule(
    "unknown-column",
    "No such column.",
    "No table in scope has the column. In PostgreSQL, output names are visible only as bare names in ORDER BY, "
    "GROUP BY and DISTINCT ON.",
)
UNKNOWN_FUNCTION = Rule(
    "unknown-function",
    "No such function or procedure.",
    "Neither the engine nor the schema has a function of this name that takes these arguments, so nothing is known "
    "of what it reads. If it exists, declare it under `functions` in the policy.",
)
UNKNOWN_OBJECT = Rule(
    "unknown-object",
    "No such schema, type, constraint, role or setting.",
    "The statement names something other than a table, column or function that the schema does not have.",
)
AMBIGUOUS_COLUMN = Rule(
    "ambiguous-column",
    "A name matches more than one column.",
    "The engine refuses the statement. Qualify the column with its table or alias.",
)
INVALID_STATEMENT = Rule(
    "invalid-statement",
    "The engine would reject the statement for every role.",
    "It parses, but cannot be resolved: an alias used twice, say, or more values than columns.",
)
SYNTAX_ERROR = Rule(
    "syntax-error",
    "The statement does not parse.",
    "For PostgreSQL the message is that of its own parser. In another dialect it may also be rare syntax that "
    "sqlpolicy does not know. Checking goes on with the next statement.",
)
UNANALYZABLE = Rule(
    "unanalyzable",
    "What the statement needs cannot be known without running it.",
    "Dynamic SQL, functions that read files, a change of role and text past a limit are never allowed.",
)
GUARDED = Rule(
    "guarded",
    "Generated SQL may not do this, whatever its role is granted.",
    "Only a guard reports it. By default that allows one statement, which reads, and leaves the system catalogs and "
    "the session alone. The policy can lift each limit under `guard`.",
)
UNKNOWN_ROLE = Rule(
    "unknown-role",
    "A record of a log has no role that the policy knows.",
    "Its role field names a role that the policy lacks, or it has none and no role covers the file.",
)
BAD_SUPPRESSION = Rule(
    "bad-suppression",
    "A suppression is malformed or forbidden, and has no effect.",
    "It must read `-- sqlpolicy: ignore[rule] reason`, with rules that exist. A policy with `suppressions: forbid` "
    "accepts none.",
)
UNUSED_SUPPRESSION = Rule(
    "unused-suppression",
    "A suppression suppresses nothing.",
    "The statement after it has no such finding. Remove the comment, or it will hide one that comes later.",
    "warning",
)
UNCOVERED_FILE = Rule(
    "uncovered-file",
    "No role covers this SQL file, so it was not checked.",
    "Map its path to a role under `queries`, or list it under `schema` if it defines tables.",
    "warning",
)
SCHEMA_GAP = Rule(
    "schema-gap",
    "A statement in the schema could not be followed.",
    "A migration runs dynamic SQL or calls a function that changes the schema, so the tables that sqlpolicy knows may "
    "differ from the real ones. A dump of the schema has no such gaps.",
    "warning",
)

RULES = {rule.id: rule for rule in list(globals().values()) if isinstance(rule, Rule)}
