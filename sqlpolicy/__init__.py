"""Check SQL against role grants, with the database's own answer and no database.

The names in `__all__` are the public interface. Every module of the package is private.
"""

from sqlpolicy.errors import PolicyError, SqlPolicyError, UnknownRoleError
from sqlpolicy.policy.findings import Finding
from sqlpolicy.policy.policy import Policy, Verdict

__version__ = "0.1.0"
__all__ = ["Finding", "Policy", "PolicyError", "SqlPolicyError", "UnknownRoleError", "Verdict"]
