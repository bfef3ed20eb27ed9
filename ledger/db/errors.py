"""Telling a lock or a time limit, which are one tenant's trouble, from a lost database, which is everybody's."""

from typing import Literal

from django.db import InterfaceError, OperationalError
from psycopg import errors

Cause = Literal["lock", "timeout", "database", "error"]
NOT_MIGRATED = "it is not migrated to this release: run `agentgate migrate`"  # said of the database


def cause_of(error: BaseException) -> Cause:
    original = error
    while original.__cause__:
        original = original.__cause__
    if isinstance(original, errors.LockNotAvailable | errors.DeadlockDetected):
        return "lock"
    if isinstance(original, errors.QueryCanceled | errors.IdleInTransactionSessionTimeout):
        return "timeout"
    too_large = (getattr(original, "sqlstate", None) or "").startswith("54")
    return "database" if isinstance(error, OperationalError | InterfaceError) and not too_large else "error"
