"""A small, sound chronicle with one of each kind of work, for the checker's tests to spoil.

Each command is proposed at 1 and approved at 5. Unless said otherwise it is claimed at 10, and has its effect at 10.5.
"""

import json
from collections import Counter

from tests.chaos.checks.index import digest_of
from tests.chaos.checks.plans import digest_of_plan
from tests.chaos.history import (
    Acknowledgement,
    Approval,
    Attempt,
    Bar,
    Chronicle,
    Command,
    Effect,
    Event,
    GrantTerms,
    History,
    Job,
    Period,
    Plan,
    PlanAcknowledgement,
    Reservation,
    RunTerms,
    Vote,
    Write,
)


class Sample(History):
    def __init__(self):
        windows = {"keyed": 8, "plain": None, "local": None}
        super().__init__(lease=2, settle=2, windows=windows, unconditional={"plain"}, budget_limit=1000)

    def __getitem__(self, id):
        return next(command for command in self.commands if command.id == id)

    def effect_of(self, id):
        return next(effect for effect in self.effects if effect.operation == id)

    def writes_of(self, id):
        return [write for write in self.writes if write.operation == id]

    def proposed(self, id, action="keyed.note", resource="7", arguments=None, state="cancelled", code="", **more):
        arguments = {"amount": 10, "risk": "low"} | (arguments or {})
        frozen = {"operation_id": id, "action": action, "resource": resource, "arguments": arguments}
        envelope = json.dumps(frozen | {"expected_revision": None}).encode()
        command = Command(id, f"key-{id}", "bot", action, state, code, digest_of(envelope), envelope, **more)
        self.commands.append(command)
        self.acknowledgements.append(Acknowledgement(command.key, id, action, resource, arguments))
        tell(command, "command.decided", 1)
        return command

    def claimed(self, id, *what, at=10, outcome="done", status=200, state="succeeded", **more):
        command = self.proposed(id, *what, state=state, **more)
        tell(command, "command.authorized", 6)
        if command.verb == "note":
            self.reservations.append(Reservation(id, "agent bot", 10, {"unknown": "held"}.get(state, "settled"), True))
            self.accounts["agent bot"] = self.accounts.get("agent bot", 0) + 10
        self.attempt(command, at, outcome, status)
        tell(command, f"command.{state}", at + 2)
        return command

    def attempt(self, command, at, outcome, status):
        number = len(command.attempts) + 1
        command.attempts.append(Attempt(number, at, at + 2, at + (1 if status else 2), outcome))
        self.writes.append(Write(command.id, at + 0.4, status and at + 0.6, status))
        tell(command, "command.executing", at, attempt=number)
        tell(command, f"attempt.{outcome}", at + 1, attempt=number)

    def done(self, id, *what, at=10, **more):
        command = self.claimed(id, *what, at=at, receipt=f"receipt-{id}", **more)
        what = command.verb, command.frozen["resource"], command.arguments, None
        undone_by = command.arguments | {"note": command.receipt}
        self.effects.append(Effect(command.provider, id, command.receipt, *what, at + 0.5, undone_by))
        return command

    def approve(self, command, *people, **more):
        for person in people:
            self.approvals.append(Approval(person, command.digest, 5, **more))
            self.votes.append(Vote(person, command.id, 5, 5.2))
            tell(command, "vote.approved", 5.1, person)

    def plan(self, id, order, successor=None):
        steps = [command for command in self.commands if command.plan == id]
        self.plans.append(plan := Plan(id, order, digest_of_plan(id, order, steps), successor))
        self.plan_acknowledgements.append(PlanAcknowledgement(id, order, [{"action": each.action} for each in steps]))
        return plan


def tell(command, kind, at, actor="", **data):
    command.events.append(Event(kind, at, data, actor))


def sound():
    ours, theirs = Sample(), Sample()
    for add in (_lost_answers, _runs, _refunds, _jobs, _plans, _revert, _grant, _cover, _deployments):
        add(ours)
    theirs.done("theirs")
    return Chronicle(ours, theirs, faults=Counter({"worker killed": 1}))


def _lost_answers(sample):
    """Both had their effects."""
    lost = {"arguments": {"risk": "high"}, "outcome": "in_doubt", "status": None}
    sample.attempt(replayed := sample.done("replayed", **lost), 13, "done", 200)
    sample.approve(replayed, "rita")
    sample.approve(sample.done("unknown", "plain.note", state="unknown", **lost), "rita")
    sample.sightings |= {("replayed", "authorized"), ("replayed", "succeeded")}
    sample.bars += [Bar("pause", "tenant", "", 12.1, 12.5), Bar("cancellation", "chain", "unknown", 10.1)]


def _runs(sample):
    sample.run_terms |= {"parent": RunTerms(2), "child": RunTerms(5, "parent")}
    sample.tool_calls |= {"parent": 2, "child": 1}
    sample.done("the parent's", run="parent")
    sample.proposed("edited", run="child", state="superseded")
    sample.proposed("its successor", run="child", origin="edited", predecessor="edited")
    sample.proposed("one too many", run="child", state="denied", code="run_limit")


def _refunds(sample):
    sample.done("refund", "plain.refund", "order", {"amount": 60})
    tell(sample.done("second refund", "plain.refund", "order", {"amount": 40}, at=20), "command.reread", 19)
    denied = sample.proposed("third refund", "plain.refund", "order", state="denied", code="policy_denied")
    tell(denied, "command.reread", 23)


def _jobs(sample):
    accepted = {"outcome": "accepted", "status": 202}
    sample.done("job", "plain.ship", "order", at=15, code="job_done", **accepted)
    sample.claimed("failed job", "plain.ship", "other order", state="failed", code="job_failed", **accepted)
    sample.jobs += [Job("job", "done", 15.5), Job("failed job", "failed", 11.5)]


def _plans(sample):
    sample.done("allowed step", plan="whole", step=1)
    sample.done("reviewed step", arguments={"risk": "high"}, plan="whole", step=2)
    sample.approvals.append(Approval("fay", sample.plan("whole", "any_order").digest, 5))
    for step, risk in enumerate(["high", "low", "low"], 1):
        sample.proposed(f"old {step}", arguments={"risk": risk}, plan="old", step=step)
        if step < 3:
            links = {"origin": f"old {step}", "predecessor": f"old {step}", "plan": "new", "step": step}
            sample.done(f"new {step}", arguments={"risk": risk}, at=10 * step, **links)
    sample.plan("new", "in_order")
    sample.approvals.append(Approval("fay", sample.plan("old", "in_order", "new").digest, 5, without=(3,)))


def _revert(sample):
    sample.done("reverted")
    revert = sample.done("revert", "keyed.retract", "7", {"note": "receipt-reverted"}, at=20, reverts="reverted")
    sample.approve(revert, "lee")


def _grant(sample):
    approved = sample.done("granting", arguments={"risk": "grantable"})
    sample.approve(approved, "lee", grant=GrantTerms(seconds=10, uses=1, ceiling=10))
    tell(approved, "grant.created", 5.1, "lee", grant="grant")
    sample.done("covered", arguments={"risk": "grantable"}, grant="grant")


def _cover(sample):
    sample.approve(sample.done("escalated", arguments={"risk": "two-person"}), "olga", "ivy")
    sample.delegations.append(Period(4, 6))


def _deployments(sample):
    sample.done("reported", "local.deploy", "", code="reported")
    sample.reports["reported"] = "succeeded"
    sample.done("unreported", "local.deploy", "", state="unknown", outcome="in_doubt", status=None)
