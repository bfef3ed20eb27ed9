"""The tenant scope: one transaction, in which row security shows one tenant's rows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from django.db import InternalError, OperationalError, ProgrammingError, transaction
from psycopg.errors import IdleInTransactionSessionTimeout, UndefinedFunction

from ledger.db import sql
from ledger.db.errors import NOT_MIGRATED
from ledger.errors import NotFound
from ledger.models import Tenant
from ledger.tenants import read_limit
from ledger.tenants.authority import Authority, authority_at

Hold = Literal["none", "shared", "batched", "exclusive"]  # of the tenant's authority: see `ledger_enter_v2`


class _Current(threading.local):  # like the connection
    tenant_id: int | None = None


_current = _Current()


@dataclass
class Scope:
    authority: Authority
    now: datetime  # by the database's clock


@contextmanager
def tenant_scope(tenant_id: int, hold: Hold = "none", *, patience: float | None = None) -> Iterator[Scope]:
    """For reading. To change anything on record, use `ledger.journal.journal_for`, which also holds authority."""
    if (outer := _current.tenant_id) not in (None, tenant_id):
        raise RuntimeError("One tenant's scope cannot be entered from within another's.")
    _current.tenant_id = tenant_id
    try:
        with transaction.atomic():
            stamp, now = _enter(tenant_id, hold, patience)
            # A journal has limits of its own, which a scope within it keeps.
            with read_limit.applied() if hold == "none" and outer is None else nullcontext():
                yield Scope(authority_at(tenant_id, now, stamp), now)
    except InternalError as error:
        if isinstance(error.__cause__, IdleInTransactionSessionTimeout):  # a lost connection, and so worth a retry
            raise OperationalError(*error.args) from error
        raise
    finally:
        _current.tenant_id = outer


def _enter(tenant_id: int, hold: Hold, patience: float | None) -> tuple[UUID, datetime]:
    """The function's name stands for a stored format, so a process works only on a database of its own release."""
    patience_ms = None if patience is None else round(patience * 1000)
    try:
        [(stamp, now)] = sql.run("SELECT * FROM ledger_enter_v2(%s, %s, %s)", [tenant_id, hold, patience_ms])
    except ProgrammingError as error:
        if isinstance(error.__cause__, UndefinedFunction):
            raise OperationalError(NOT_MIGRATED) from error
        raise
    return stamp, now


def find_tenant(slug: str) -> Tenant:
    try:
        return Tenant.objects.get(slug=slug)
    except Tenant.DoesNotExist:
        raise NotFound(f"tenant as {slug!r}") from None
