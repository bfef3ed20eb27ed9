"""Writes to one record take turns, across all workers.

Each record has a line. An exclusive write waits for every write ahead of it, and any other write waits only for the
exclusive ones. A write has the same place in all its records' lines, so no two can wait for each other.

    aside    it is not ready, and holds up no line
    in line  it is ready, and first was at `place`
    front    it has the turn, and keeps it until it ends

A write that stands aside is not overtaken by a later one that depends on the same thing, and comes back to the place
that it had: when an agent's pause ends, its writes go in their old order, whichever of them had noticed the pause.

Only a claim puts a write in line or at the front, and it locks the records first. Leaving needs no such lock.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any, NamedTuple
from uuid import UUID

from uuid_utils.compat import uuid7

from ledger import outbox
from ledger.db import sql
from ledger.journal import Journal
from ledger.models import Command, Turn
from ledger.states import UNSENT, State

FRONT = datetime(1970, 1, 1, tzinfo=UTC)
_NEXT = FRONT + timedelta(seconds=1)  # the place of a write that has given up the turn

_RECORDS = "json_array_elements_text(%s::json) asked"
_IN_LINE = "record = asked AND place IS NOT NULL AND aside_for IS NULL"
# "OFFSET 0" keeps PostgreSQL from answering with a hash table of every waiting write.
_PRESENT = f"""
SELECT asked,
    EXISTS (SELECT FROM ledger_turn WHERE {_IN_LINE} OFFSET 0),
    EXISTS (SELECT FROM ledger_turn WHERE {_IN_LINE} AND exclusive OFFSET 0)
    OR EXISTS (SELECT FROM ledger_turn WHERE record = asked AND aside_for IS NOT NULL OFFSET 0)
FROM {_RECORDS}
"""
_AHEAD = f"""
SELECT command_id, place, ended_at FROM {_RECORDS}, LATERAL (
    SELECT command_id, ended_at, place, seniority FROM ledger_turn
    WHERE {_IN_LINE} AND (place, seniority) < (%s, %s) {{only}}
        AND (ended_at IS NULL OR ended_at > %s)
    ORDER BY place DESC, seniority DESC LIMIT 1
) nearest ORDER BY place DESC, seniority DESC LIMIT 1
"""
_SENIOR = f"""
SELECT command_id, aside_for FROM {_RECORDS}, unnest({sql.IDS}) cause, unnest(ARRAY[true, NOT %s::bool]) kind, LATERAL (
    SELECT command_id, aside_for, seniority FROM ledger_turn
    WHERE record = asked AND aside_for = cause AND exclusive = kind AND seniority < %s ORDER BY seniority DESC LIMIT 1
) nearest ORDER BY seniority DESC LIMIT 1
"""
_WRITTEN = f"""
SELECT 1 FROM {_RECORDS}, LATERAL (
    SELECT FROM ledger_turn WHERE record = asked AND ended_at BETWEEN %s AND clock_timestamp() LIMIT 1
) other LIMIT 1
"""
_SAVE = """
INSERT INTO ledger_turn SELECT * FROM json_populate_recordset(NULL::ledger_turn, %s::json)
ON CONFLICT (command_id, record) DO UPDATE SET aside_for = excluded.aside_for, place = excluded.place
"""
_END = """
UPDATE ledger_turn SET aside_for = NULL, place = ending.place, ended_at = ending.at
FROM json_to_recordset(%s::json) ending(command uuid, place timestamptz, at timestamptz)
WHERE command_id = ending.command
"""
_REMOVE = f"DELETE FROM ledger_turn WHERE command_id = ANY({sql.IDS})"


class Claim(NamedTuple):
    """What a write asks for."""

    records: Mapping[str, bool]  # and whether it changes each
    exclusive: bool


@dataclass(frozen=True)
class _Ticket:
    claim: Claim
    seniority: UUID
    aside_for: UUID | None = None
    place: datetime | None = None
    ended_at: datetime | None = None

    @property
    def place_without_the_turn(self) -> datetime | None:
        return self.place and max(self.place, _NEXT)


class Ahead(NamedTuple):
    command_id: UUID
    is_queuing: bool = False  # it is itself in line behind another
    until: datetime | None = None  # known only of an unknown write that is settling


class Lines:
    """The lines of some commands' records, locked. For a command that it was not given, nothing is ever ahead."""

    def __init__(self, journal: Journal, claims: Mapping[Command, Claim]) -> None:
        self._journal = journal
        # Who may be at each record, by whether they can hold up every write or only an exclusive one. Most records have
        # nobody else, and then no query is needed. None stands for whoever the database had.
        self._present: dict[tuple[str, bool], set[UUID | None]] = defaultdict(set)
        self._tickets: dict[UUID, _Ticket] = {}
        stored = _stored_tickets([command.id for command in claims if command.has_turns])
        for command, claim in claims.items():
            if ticket := _brought_up_to_date(journal, command, stored.get(command.id), claim):
                self._tickets[command.id] = ticket
        if records := sorted({record for ticket in self._tickets.values() for record in ticket.claim.records}):
            journal.lock_names(*records)
            journal.flush()  # any change of lines
            for record, in_line, holds_up_all in sql.run(_PRESENT, [sql.json(records)]):
                if in_line or holds_up_all:
                    self._present[record, holds_up_all].add(None)

    def stand_aside(self, command: Command, cause: UUID) -> None:
        if ticket := self._tickets.get(command.id):
            self._save(command, aside_for=cause, place=ticket.place_without_the_turn)

    def has_the_turn(self, command: Command) -> bool:
        return bool((ticket := self._tickets.get(command.id)) and ticket.place == FRONT)

    def join(self, command: Command, passed: Iterable[UUID]) -> Ahead | None:
        """For a write that is ready. It stays aside behind an earlier one that is aside for something in `passed`."""
        ticket = self._tickets.get(command.id)
        if ticket is None or ticket.place == FRONT:
            return None
        if self._has_rivals(command):
            causes = sql.json(list(passed))
            for senior, cause in self._ask(_SENIOR, ticket, causes, ticket.claim.exclusive, ticket.seniority):
                self.stand_aside(command, cause)
                return Ahead(senior)
        self._save(command, aside_for=None, place=ticket.place or self._journal.now)
        return None

    def take_turn(self, command: Command) -> Ahead | None:
        """For a write in line. It goes to the front, unless this gives the nearest write that it must wait for."""
        ticket = self._tickets.get(command.id)
        if ticket is None or ticket.place == FRONT:
            return None
        if self._has_rivals(command):
            statement = _AHEAD.format(only="" if ticket.claim.exclusive else "AND exclusive")
            for other, place, until in self._ask(statement, ticket, ticket.place, ticket.seniority, self._journal.now):
                return Ahead(other, place != FRONT, until)
        self._save(command, place=FRONT)
        return None

    def written_since(self, command: Command, moment: datetime | None) -> bool:
        """For an exclusive write at the front: whether another write to its records has ended since then."""
        ticket = self._tickets.get(command.id)
        return bool(ticket and ticket.claim.exclusive and (moment is None or self._ask(_WRITTEN, ticket, moment)))

    def _has_rivals(self, command: Command) -> bool:
        claim = self._tickets[command.id].claim
        places = product(claim.records, (True, False) if claim.exclusive else (True,))
        return any(other != command.id for place in places for other in self._present[place])

    def _ask(self, statement: str, ticket: _Ticket, *values: object) -> list[tuple]:
        self._journal.flush()
        return sql.run(statement, [sql.json(list(ticket.claim.records)), *values])

    def _save(self, command: Command, **changes: Any) -> None:
        old = self._tickets[command.id]
        if (ticket := replace(old, **changes)) == old:
            return
        self._tickets[command.id] = ticket
        _store(self._journal, command, ticket)
        for record in ticket.claim.records:
            self._present[record, ticket.claim.exclusive].add(command.id)
        if old.aside_for or (old.place and ticket.aside_for):
            outbox.wake_those_behind(self._journal, command.id)


def leave(journal: Journal, command: Command) -> None:
    """For a command that has ended, or waits for a person. One that may have been sent leaves its time behind."""
    if command.has_turns:
        if command.attempt_count or command.in_doubt:
            _end(journal, command, None, journal.now)
        else:
            command.has_turns = False
            journal.writes.replace((Turn, command.id), _REMOVE, [command.id])
            outbox.wake_those_behind(journal, command.id)


def keep_until(journal: Journal, command: Command, moment: datetime | None) -> None:
    """For an unknown write, which may still take effect. With None, until it ends."""
    if command.has_turns:
        _end(journal, command, FRONT, moment)


def hand_over(command: Command, successor: Command) -> None:
    """From a write that had no effect."""
    if command.has_turns:
        Turn.objects.filter(command_id=command.id).update(command_id=successor.id)
        command.has_turns, successor.has_turns = False, True


def extend(journal: Journal, command: Command, claim: Claim) -> None:
    """In an exclusive journal: an open write stands at these records too. If unsent, it asks for the turn again."""
    if ticket := _stored_tickets([command.id]).get(command.id):
        claim = Claim({**ticket.claim.records, **claim.records}, ticket.claim.exclusive)
        place = ticket.place_without_the_turn if command.state in UNSENT else ticket.place
        _store(journal, command, replace(ticket, claim=claim, place=place))
    elif claim.records and command.state == State.EXECUTING:
        _store(journal, command, _Ticket(claim, uuid7(), place=FRONT))


def _store(journal: Journal, command: Command, ticket: _Ticket) -> None:
    command.has_turns = True
    journal.writes.change(command)
    shared = {"tenant_id": command.tenant_id, "command_id": command.id, "exclusive": ticket.claim.exclusive}
    shared |= {name: value for name, value in vars(ticket).items() if name != "claim"}
    rows = [shared | {"record": record, "changes": own} for record, own in ticket.claim.records.items()]
    journal.writes.replace((Turn, command.id), _SAVE, rows)


def _end(journal: Journal, command: Command, place: datetime | None, moment: datetime | None) -> None:
    journal.writes.replace((Turn, command.id), _END, [{"command": command.id, "place": place, "at": moment}])
    outbox.wake_those_behind(journal, command.id)


def _stored_tickets(command_ids: list[UUID]) -> dict[UUID, _Ticket]:
    tickets: dict[UUID, _Ticket] = {}
    for row in sql.select(Turn, f"WHERE command_id = ANY({sql.IDS})", [sql.json(command_ids)]) if command_ids else ():
        others = tickets[row.command_id].claim.records if row.command_id in tickets else {}
        claim = Claim({**others, row.record: row.changes}, row.exclusive)
        tickets[row.command_id] = _Ticket(claim, row.seniority, row.aside_for, row.place, row.ended_at)
    return tickets


def _brought_up_to_date(journal: Journal, command: Command, stored: _Ticket | None, claim: Claim) -> _Ticket | None:
    """If the tenant file has changed what it asks for, it changes lines. One that is under way keeps what it has."""
    if stored is None:
        return _Ticket(claim, uuid7()) if claim.records else None
    if stored.claim == claim or command.state == State.EXECUTING:
        return stored
    Turn.objects.filter(command_id=command.id).delete()
    outbox.wake_those_behind(journal, command.id)
    if not claim.records:
        return None
    ticket = replace(stored, claim=claim, place=stored.place_without_the_turn)
    _store(journal, command, ticket)
    return ticket
