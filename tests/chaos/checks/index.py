"""One tenant's history, arranged so that each check takes time in proportion to it."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate

NOTHING_HAPPENED = {"failed", "denied", "rejected", "superseded", "stale", "expired", "cancelled"}
TERMINAL = NOTHING_HAPPENED | {"succeeded"}


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Groups(dict):
    def __missing__(self, key):
        return ()


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return Groups(groups)


class Periods:
    def __init__(self, periods):
        ordered = sorted(periods, key=lambda period: period.since)
        self.starts = [period.since for period in ordered]
        self.longest = list(accumulate(ordered, lambda *both: max(both, key=lambda period: period.until)))

    def meeting(self, since, until):
        """One that overlaps this time, if any does."""
        begun = bisect_left(self.starts, until)
        return self.longest[begun - 1] if begun and self.longest[begun - 1].until > since else None


def _by_subject(bars):
    return {subject: Periods(its) for subject, its in grouped(bars, lambda bar: (bar.scope, bar.name)).items()}


def _first_meeting(bars, subjects, since, until):
    return next(filter(None, (bars[each].meeting(since, until) for each in subjects if each in bars)), None)


class Index:
    def __init__(self, history, excusing=True):
        self.settle = history.settle if excusing else float("inf")
        self.commands = {command.id: command for command in history.commands}
        self.successors = grouped(history.commands, lambda command: command.origin)
        self.plans = {plan.id: plan for plan in history.plans}
        self.replaced = {plan.successor: plan for plan in history.plans if plan.successor}
        self.steps = grouped(sorted((c for c in history.commands if c.plan), key=lambda c: c.step), lambda c: c.plan)
        self.effects = grouped(history.effects, lambda effect: effect.operation)
        self.writes = grouped(sorted(history.writes, key=lambda write: write.arrived_at), lambda write: write.operation)
        self.jobs = grouped(history.jobs, lambda job: job.operation)
        self.approvals = grouped(history.approvals, lambda approval: approval.digest)
        self._bars = _by_subject(history.bars)
        self._revocations = _by_subject(bar for bar in history.bars if bar.why == "revocation")

    def bar_on(self, subjects, moment):
        return _first_meeting(self._bars, subjects, moment, moment)

    def revocation_of(self, subjects, since, until):
        return _first_meeting(self._revocations, subjects, since, until)

    def is_overdue(self, command, moment):
        """Whether the settling time of a write in doubt had passed by then, so that nothing is promised of it."""
        if not command.was_in_doubt or any(attempt.outcome == "accepted" for attempt in command.attempts):
            return False
        ends = [min(each.lease_ends_at, each.finished_at or each.lease_ends_at) for each in command.attempts]
        return moment > max(ends) + self.settle

    def timely_effects(self, command):
        return [effect for effect in self.effects[command.id] if not self.is_overdue(command, effect.at)]
