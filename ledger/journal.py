"""The transaction in which anything on record changes, together with its audit events.

Locks are always taken in this order, and each is bounded by the timeouts that `ledger_enter_v2` sets:

    authority (shared; exclusive to change it), the tenant's chain, a connection's claims, idempotency key,
    a share of the lock table, fingerprint, commands by id, records, artifacts, runs by id, budget accounts by name and
    key, grants, outbox, connections by id
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from ledger.audit import chain
from ledger.db import sql
from ledger.db.writes import Writes
from ledger.errors import NotFound
from ledger.models import Command, Event, Outbox, Run
from ledger.tenants.authority import Authority, authority_at
from ledger.tenants.scope import Hold, Scope, tenant_scope

GATEWAY = "(gateway)"  # the actor of whatever no principal did; no principal's name has brackets
COMMAND_LINE = "(command line)"
# PostgreSQL has one table for all locks, with room for 64 a connection: 6,400 by default. When it is full, any tenant's
# transaction fails. So whoever needs more than a few names first takes one of a few shares.
FEW_NAMES, LOCK_TABLE_SHARES = 50, 4
_SHARE_LOCK = 4

_REMOVE = f"DELETE FROM ledger_outbox WHERE command_id = ANY({sql.IDS})"
_LOCK_NAMES = """
SELECT count(pg_advisory_xact_lock(hashtextextended(name, %s::bigint))) FROM json_array_elements_text(%s::json) name
"""
# BETWEEN and the order by waits_for force the index outbox_waiting. With "=", PostgreSQL scans the primary key when its
# statistics say that most rows wait for the same thing.
_WAKE = """
UPDATE ledger_outbox SET due_at = now(), waits_for = NULL WHERE command_id = ANY(ARRAY(
    SELECT behind.command_id FROM json_to_recordset(%s::json) ahead(id uuid, most int), LATERAL (
        SELECT command_id FROM ledger_outbox WHERE waits_for BETWEEN ahead.id AND ahead.id
        ORDER BY waits_for, command_id LIMIT ahead.most FOR UPDATE SKIP LOCKED
    ) behind
))
"""


class Known(NamedTuple):
    """What is on record of a proposal whose key and fingerprint are locked."""

    fingerprint: str
    recorded_id: UUID | None  # the command that has the key
    twin_id: UUID | None  # the nearest


@dataclass
class HeldAccount:
    """A budget account that a journal has locked."""

    id: int
    window: float
    used: int


class Journal(Scope):
    """What is given to `writes` reaches the database at `flush`, or else just before the commit."""

    def __init__(self, authority: Authority, now: datetime, hold: Hold = "shared") -> None:
        super().__init__(authority, now)
        self.hold = hold
        self.locked_ahead: dict[UUID, Command] = {}  # for votes that are still to come
        self.known_ahead: dict[Hashable, Known] = {}  # by the proposal, which is still to come
        self.runs_ahead: dict[tuple[int, str], Run] = {}  # by agent and name, for proposals that are still to come
        self.tool_calls: dict[UUID, tuple[int, int | None]] = {}  # of the runs that it holds: used, and their limit
        self.awaiting: dict[int, int] = {}  # each agent's commands in review, with those not yet flushed
        self.accounts: dict[tuple[str, str], HeldAccount] = {}  # by budget and key
        self.tenant_id = authority.tenant.id
        self.writes = Writes()
        self.outbox: dict[UUID, Outbox | None] = {}  # each command's next call; None removes it
        self.progressed: dict[UUID, int | None] = {}  # what others may be waiting for, and how many of them to wake
        self._last_steps: dict[Callable[[Journal, list[Any]], None], list[Any]] = {}
        self.spoiled = False  # an exception left a block that had joined it
        self._tenant_chain: tuple[int, str] | None = None

    def lock(self, command_id: UUID) -> Command:
        if command_id in self.locked_ahead:
            return self.locked_ahead.pop(command_id)
        if self.hold == "batched":
            self.flush()  # an earlier step may have changed it
        commands = self.lock_all([command_id])
        if not commands:
            raise NotFound("command")
        return commands[0]

    def lock_all(self, command_ids: list[UUID]) -> list[Command]:
        locking = f"WHERE id = ANY({sql.IDS}) ORDER BY id FOR NO KEY UPDATE"
        self.writes.watch(commands := sql.select(Command, locking, [sql.json(command_ids)]))
        return commands

    def lock_names(self, *names: str) -> None:
        """Locks things that have no row, in the order given."""
        sql.run(_LOCK_NAMES, [self.tenant_id, sql.json(names)])

    def lock_fingerprints(self, fingerprints: Iterable[str]) -> None:
        """However many there are, as for a plan."""
        if len(distinct := sorted(set(fingerprints))) > FEW_NAMES:
            self._take_a_share_of_the_lock_table()
        self.lock_names(*distinct)

    def record(self, command: Command | None, kind: str, actor: str, /, **data: Any) -> None:
        """Appends to a locked command's chain, or to the tenant's. `data` must hold no payload."""
        count, previous = (command.event_count, command.event_hash) if command else self._tenant_head()
        event = sql.new(
            Event,
            tenant_id=self.tenant_id,
            command_id=command.id if command else None,
            sequence=count + 1,
            kind=kind,
            actor=actor,
            at=self.now,
            data=data,
        )
        event.hash = chain.link(previous, chain.content(self.authority.tenant.slug, event))
        self.writes.add(event)
        if command:
            command.event_count, command.event_hash = event.sequence, event.hash
            self.writes.change(command)
        else:
            self._tenant_chain = event.sequence, event.hash

    def reload_authority(self) -> None:
        """After changing it in this transaction."""
        self.authority = authority_at(self.tenant_id, self.now)

    def flush(self) -> None:
        for command_id, row in self.outbox.items():
            if row:
                self.writes.add(row, "upsert")
            else:
                self.writes.for_each(_REMOVE, command_id)
        self.outbox.clear()
        self.writes.flush()
        if self.progressed:  # apart, because one statement must not change a row twice
            sql.run(_WAKE, [sql.json([{"id": ahead, "most": most} for ahead, most in self.progressed.items()])])
            self.progressed.clear()

    def before_commit(self, step: Callable[["Journal", list[Any]], None], item: Any) -> None:
        """The step is given all its items once everything else is flushed, so it may lock any command afresh."""
        self._last_steps.setdefault(step, []).append(item)

    def finish(self) -> None:
        self.flush()
        while self._last_steps:
            step, items = self._last_steps.popitem()
            step(self, items)
            self.flush()

    def _take_a_share_of_the_lock_table(self) -> None:
        self.lock_names("lock table")  # so that a tenant has at most one
        shares = ([_SHARE_LOCK, share] for share in range(LOCK_TABLE_SHARES))
        if not any(sql.run("SELECT pg_try_advisory_xact_lock(%s::int, %s::int)", share)[0][0] for share in shares):
            share = [_SHARE_LOCK, self.tenant_id % LOCK_TABLE_SHARES]
            sql.run("SELECT true FROM pg_advisory_xact_lock(%s::int, %s::int)", share)

    def _tenant_head(self) -> tuple[int, str]:
        if self._tenant_chain:
            return self._tenant_chain
        self.lock_names("chain")
        events = Event.objects.filter(tenant_id=self.tenant_id, command=None)
        return events.order_by("-sequence").values_list("sequence", "hash").first() or (0, "")


class _Open(threading.local):  # like the connection
    journal: Journal | None = None


_open = _Open()


@contextmanager
def journal_for(
    tenant_id: int, *, exclusive: bool = False, batched: bool = False, patience: float | None = None
) -> Iterator[Journal]:
    """Holds the tenant's authority: shared, so that it cannot change meanwhile, or exclusive, to change it.

    Within another journal it joins that one. An exception must then be left to roll back both: if it is caught in
    between, the outer one refuses to commit the half-done work.
    A `batched` one gives up on any further lock that it cannot have at once, and is not flushed by those that join it.
    With `patience`, it waits no longer than that for any lock, and not at all for a change of authority to end.
    """
    if journal := _open.journal:
        if journal.tenant_id != tenant_id or (exclusive and journal.hold != "exclusive"):
            raise RuntimeError("A journal can only join one of the same tenant that holds at least as much.")
        try:
            yield journal
        except BaseException:
            journal.spoiled = True
            raise
        if journal.hold != "batched":
            journal.flush()
        return
    hold: Hold = "exclusive" if exclusive else "batched" if batched else "shared"
    with tenant_scope(tenant_id, hold, patience=patience) as scope:
        _open.journal = journal = Journal(scope.authority, scope.now, hold)
        try:
            with journal.writes.guarding():
                yield journal
                if journal.spoiled:
                    raise RuntimeError("An exception was caught inside a joined journal, so nothing is committed.")
                journal.finish()
        finally:
            _open.journal = None
