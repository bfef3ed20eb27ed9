"""Notes that need two people, and escalate while they wait. One lead is often away, and has a delegate."""

import time
from datetime import UTC, datetime

from tests.chaos.history import Period
from tests.chaos.tenant import ABSENTEE, DELEGATE, ESCALATED, LEADS
from tests.chaos.work.notes import note

FIRST_ASKED, LAST_ASKED = ESCALATED


def ask(users, number):
    chance = users.chance("two-person", number)
    users.propose(users.any_agent(chance), f"key-{number}", note(users, chance, f"number {number}", "two-person"))


def go_away(users, chance):
    _delegate(users, leases=chance.uniform(2, 5))


def _delegate(users, leases):
    period = Period(now := time.time(), now + users.terms.lease * leases)
    users.history.delegations.append(period)
    body = {"to": DELEGATE, "until": datetime.fromtimestamp(period.until, UTC).isoformat()}
    if users.api.call(ABSENTEE, "POST", "/delegations", body):
        users.api.count("delegations")
    return period


def vote_before_its_time(stage):
    """Somebody approves long before her group is asked."""
    stage.users.approve(LAST_ASKED, stage.propose(stage.note(risk="two-person")))
    return True


def lone_vote_after_escalation(stage):
    """Somebody approves once her group is asked, and a second approval is slow to come."""
    command = stage.propose(stage.note(risk="two-person"))
    stage.until(lambda: stage.users.approve(FIRST_ASKED, command))
    return _completed_by_another_lead(stage, command)


def vote_after_the_return(stage):
    """A delegate approves once her delegation has run out."""
    away = _delegate(stage.users, leases=1)
    command = stage.propose(stage.note(risk="high"))
    was_in_time = time.time() < away.until  # so the web process has read the delegation
    stage.until(lambda: time.time() > away.until)
    stage.users.approve(DELEGATE, command)
    stage.rest(command)
    return was_in_time


def two_votes_from_one_seat(stage):
    """A delegate approves, and so does the person whom she stands in for."""
    _delegate(stage.users, leases=2)
    command = stage.propose(stage.note(risk="two-person"))
    if not stage.users.approve(DELEGATE, command):
        return False
    stage.users.approve(ABSENTEE, command)
    return _completed_by_another_lead(stage, command)


def _completed_by_another_lead(stage, command):
    stage.rest(command)
    stage.users.approve(LEADS[-1], command)
    stage.rest(command)
    return stage.read(command)[0] == "succeeded"
