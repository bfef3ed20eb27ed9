"""A run in which little happened proves little."""

from collections import Counter

from tests.chaos.tenant import DELEGATE, ESCALATED, LOCAL, REFUND

STORM_ALONE_FROM = 5000  # commands; in a shorter storm chance may miss a kind of work, so the scenes count too


def _succeeded(command):
    return command.state == "succeeded"


def _was_approved_by(command, people):
    return _succeeded(command) and any(e.kind == "vote.approved" and e.actor in people for e in command.events)


def _is_a_step(command, plans, order):
    return _succeeded(command) and command.plan and plans[command.plan].order == order


WORK = {
    "commands that were at some time unknown": lambda c, _: c.times_of("command.unknown"),
    "commands denied at their run's limit": lambda c, _: c.code == "run_limit",
    "refunds sent after a reread": lambda c, _: c.verb == REFUND and _succeeded(c) and c.times_of("command.reread"),
    "refunds denied after a reread": lambda c, _: c.code == "policy_denied" and c.times_of("command.reread"),
    "jobs polled until done": lambda c, _: c.code == "job_done",
    "jobs polled until failed": lambda c, _: c.code == "job_failed",
    "steps done in order": lambda c, plans: _is_a_step(c, plans, "in_order"),
    "steps done in any order": lambda c, plans: _is_a_step(c, plans, "any_order"),
    "steps done after others were left out": lambda c, _: _succeeded(c) and c.plan and c.predecessor,
    "reverts done": lambda c, _: _succeeded(c) and c.reverts,
    "commands done under a grant": lambda c, _: _succeeded(c) and c.grant,
    "commands done with an approval after escalation": lambda c, _: _was_approved_by(c, ESCALATED),
    "commands done with a delegate's approval": lambda c, _: _was_approved_by(c, [DELEGATE]),
    "claims reported as done": lambda c, _: _succeeded(c) and c.code == "reported",
    "claims not reported in time": lambda c, _: c.provider == LOCAL and _was_written_off(c),
}


def _was_written_off(command):
    return any(each.outcome == "in_doubt" and each.finished_at >= each.lease_ends_at for each in command.attempts)


def work_done(chronicle):
    """How often each kind of work happened."""
    since = chronicle.storm.since
    if sum(command.events[0].at > since for command in chronicle.tenant.commands) < STORM_ALONE_FROM:
        since = 0
    ours, theirs = ([c for c in each.commands if c.events[0].at > since] for each in chronicle.histories)
    plans = {plan.id: plan for plan in chronicle.tenant.plans}
    counts = Counter({kind: sum(bool(is_one(command, plans)) for command in ours) for kind, is_one in WORK.items()})
    counts["commands done for the other tenant"] = sum(map(_succeeded, theirs))
    return counts


def the_run_was_a_test(chronicle):
    yield from chronicle.mishaps
    yield from (f"There were no {kind}" for kind, count in work_done(chronicle).items() if not count)
    if not chronicle.faults.total():
        yield "No fault struck a process"
