"""What a command says, encrypted under its own key. Once erased, every payload reads as None."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Protocol
from uuid import UUID

import orjson
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.utils.functional import cached_property

from ledger.db import sql
from ledger.db.writes import Writes
from ledger.encoding import canonical
from ledger.models.base import TenantOwned
from ledger.security import crypto

REQUEST = "request"  # {arguments, expected_revision} as proposed, for a command that is not frozen at once
ENVELOPE = "envelope"  # the canonical bytes that the digest names
SNAPSHOT = "snapshot"  # {before, after, facts}
REREAD = "reread."  # and a generation: a later snapshot, which was read when its turn came
READ = "read"  # {snapshot, revision}: what was read for a step, which is frozen when all its plan's targets are read
PLAN_TITLE = "plan_title"  # on a plan's first step, like the plan's grounds
JOB = "job"  # what the connector needs to ask how a write that was accepted has ended
GROUNDS = "grounds"  # {reason, evidence}
EDIT = "edit"  # {original, earlier: [[by, arguments]], by}: on each successor of a command that a reviewer edited
RESULT = "result"  # {result, source, artifacts}

LARGE_BYTES = 2**16  # from which a statement of its own costs less than writing the bytes into JSON and parsing them
_INSERT = """
INSERT INTO ledger_payload (tenant_id, command_id, name, ciphertext)
VALUES (%(tenant_id)s, %(command_id)s, %(name)s, %(ciphertext)s)
"""


class Payload(TenantOwned):
    pk = models.CompositePrimaryKey("command", "name")
    command = models.ForeignKey("Command", models.PROTECT, related_name="+", db_index=False)
    name = models.TextField()
    ciphertext = models.BinaryField()


class Owner(Protocol):
    """What payloads need of their command."""

    @property
    def id(self) -> UUID: ...
    @property
    def digest(self) -> str: ...
    @property
    def event_count(self) -> int: ...
    @property
    def wrapped_key(self) -> Any: ...
    @property
    def payloads(self) -> "Payloads": ...


class Writer(Protocol):
    """What payloads need of a journal."""

    tenant_id: int
    writes: Writes


class Payloads:
    def __init__(self, command: Owner, new_key: bytes | None = None) -> None:
        """A command that has just been made gives its key, and has nothing to load."""
        self._command = command
        self._stored: dict[str, bytes] = {}
        self._opened: dict[str, bytes] = {}
        self.unreadable: set[str] = set()  # of those that have been asked for
        self._loaded = new_key is not None
        if new_key:
            self._key = new_key

    @cached_property
    def _key(self) -> bytes | None:
        return crypto.unwrap(self._command.wrapped_key) if self._command.wrapped_key else None

    def raw(self, name: str) -> bytes | None:
        """None too if it cannot be decrypted, so that one command closes no list. See `is_damaged`."""
        if name not in self._stored and not self._loaded:
            load([self._command])
        if name not in self._opened and name in self._stored:
            try:
                if self._key:
                    self._opened[name] = crypto.decrypt(self._key, self._stored[name], f"{self._command.id}/{name}")
            except (*crypto.DAMAGE, ImproperlyConfigured):
                self.unreadable.add(name)
        return self._opened.get(name)

    def all_readable(self) -> bool:
        for name in self.names():
            self.raw(name)
        return not self.unreadable

    def is_damaged(self) -> bool:
        """Ask before acting on the command. A key that this process lacks is no damage, and raises."""
        with suppress(*crypto.DAMAGE):
            return bool(self._key) and not self.all_readable()
        return True

    def require_key(self) -> None:
        """Ask before telling a caller what was read, so that a key that this process lacks is never an empty result."""
        if self.unreadable:
            self.is_damaged()

    def names(self) -> list[str]:
        load([self._command])
        return sorted(self._stored) if self._command.wrapped_key else []

    def get(self, name: str, default: Any = None) -> Any:
        plain = self.raw(name) if name else None
        return default if plain is None else canonical.loads(plain)

    def put_raw(self, journal: Writer, name: str, plain: bytes) -> None:
        try:
            key = self._key
        except crypto.DAMAGE:  # the command must still be able to end
            key = None
        if key is None:
            return
        self._opened[name] = plain
        ciphertext = self._stored[name] = crypto.encrypt(key, plain, f"{self._command.id}/{name}")
        row = {"tenant_id": journal.tenant_id, "command_id": self._command.id, "name": name, "ciphertext": ciphertext}
        if len(ciphertext) > LARGE_BYTES:
            journal.writes.afterwards(_INSERT, row)
        else:
            journal.writes.add(sql.new(Payload, **row))

    def put(self, journal: Writer, name: str, value: Any) -> None:
        self.put_raw(journal, name, orjson.dumps(value))

    def put_note(self, journal: Writer, text: str) -> str:
        """Stores words from outside beside the command's next event, and gives the payload's name."""
        if not text:
            return ""
        name = f"note.{self._command.event_count + 1}"
        if name not in self._stored:
            self.put(journal, name, text)
        return name

    @cached_property
    def _content(self) -> dict[str, Any]:
        return self.get(ENVELOPE if self._command.digest else REQUEST, {})

    @property
    def arguments(self) -> dict[str, Any] | None:
        return self._content.get("arguments")

    @property
    def expected_revision(self) -> str | None:
        return self._content.get("expected_revision")

    @property
    def snapshot(self) -> dict[str, Any]:
        return {"before": None, "after": None, "facts": {}} | self.get(SNAPSHOT, {})

    @property
    def rereads(self) -> list[str]:
        """Their names, the oldest first."""
        load([self._command])
        return sorted((name for name in self._stored if name.startswith(REREAD)), key=lambda name: (len(name), name))

    @property
    def latest_snapshot(self) -> dict[str, Any]:
        return (self.get(names[-1]) if (names := self.rereads) else None) or self.snapshot

    def put_envelope(self, journal: Writer, envelope: bytes) -> None:
        self.put_raw(journal, ENVELOPE, envelope)
        self.__dict__.pop("_content", None)


def load(commands: Iterable[Owner]) -> None:
    """Fetches the payloads of many commands in one query. They are decrypted only when read."""
    waiting = {command.id: command.payloads for command in commands if not command.payloads._loaded}
    if not waiting:
        return
    stored = f"SELECT command_id, name, ciphertext FROM ledger_payload WHERE command_id = ANY({sql.IDS})"
    for command_id, name, ciphertext in sql.run(stored, [sql.json(list(waiting))]):
        waiting[command_id]._stored[name] = ciphertext
    for payloads in waiting.values():
        payloads._loaded = True
