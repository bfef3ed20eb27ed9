"""One agent keeps asking for the same kind of note, and reviewers grant it a few more for a few seconds."""

import time

from tests.chaos import operations
from tests.chaos.history import Bar, GrantTerms
from tests.chaos.stage import LEAD
from tests.chaos.tenant import NOTE, OPERATOR
from tests.chaos.work.notes import note

AGENT, PROVIDER = "quiet-bot", "thorough"


def ask(users, number):
    chance = users.chance("grantable", number)
    body = note(users, chance, f"number {number}", "grantable") | {"action": f"{PROVIDER}.{NOTE}"}
    users.propose(AGENT, f"key-{number}", body)


def terms_for(users, command):
    """The same whoever approves it. None for no grant."""
    chance = users.chance("terms", command["key"] or command["id"])
    if command["arguments"].get("risk") != "grantable" or chance.random() < 0.4:
        return None
    return GrantTerms(users.terms.lease * chance.choice([1, 2, 6]), chance.randint(1, 4), chance.choice([60, 100]))


def revoke_now_and_then(users, approved, chance):
    if approved.get("grant_made") and chance.random() < 0.2:
        users.crew.later(chance.uniform(0, users.terms.lease), _revoke, users, approved["grant_made"])


def _revoke(users, grant):
    if users.api.call(OPERATOR, "POST", f"/grants/{grant['id']}/revoke"):
        users.history.bars.append(Bar("revocation", "grant", grant["id"], time.time()))
        users.api.count("grants revoked")


def one_more_than_granted(stage):
    """Two commands follow a grant of one use."""
    grant = _grant(stage, 600)
    first, second = (stage.propose(stage.note(risk="grantable")) for _ in range(2))
    stage.rest(first, second)
    _revoke(stage.users, grant)
    return stage.read(first)[0] == "succeeded"


def more_than_the_ceiling(stage):
    """A command asks for more than its grant's ceiling."""
    grant = _grant(stage, 600)
    stage.rest(stage.propose(stage.note(risk="grantable", amount=1)))
    _revoke(stage.users, grant)
    return True


def revoked_during_a_pause(stage):
    """A command is covered and held by a pause, and then its grant is revoked."""
    grant = _grant(stage, 600)
    return _held_while(stage, lambda: _revoke(stage.users, grant))


def expired_during_a_pause(stage):
    """A command is covered and held by a pause, until its grant's time has run out."""
    _grant(stage, seconds := stage.users.terms.lease)
    return _held_while(stage, lambda: stage.users.crew.rest(seconds))


def _grant(stage, seconds):
    command = stage.propose(stage.note(risk="grantable"))
    return stage.users.approve(LEAD, command, GrantTerms(seconds, uses=1, ceiling=0))["grant_made"]


def _held_while(stage, ending_the_grant):
    operations.pause(stage.users)
    command = stage.propose(stage.note(risk="grantable"))
    ending_the_grant()
    operations.resume_all(stage.users)
    stage.rest(command)
    return command["code"] == "granted"
