"""A run's counts and its verdict, as text."""

import re
from collections import Counter

from tests.chaos.checker import check
from tests.chaos.checks.coverage import work_done
from tests.chaos.checks.index import Index

SHOWN = 5  # of one check's findings
COMMAND_ID = re.compile(r"\w{8}(?:-\w{4}){3}-\w{12}")


def report(chronicle, findings):
    ours, commands = chronicle.tenant, chronicle.tenant.commands
    unknown = [command for command in commands if command.times_of("command.unknown")]
    sections = {
        "Faults": chronicle.faults,
        "What befell writes": ours.fates,
        "What users did": ours.deeds,
        "Outcomes": _by_outcome(commands),
        "Ever unknown, by provider": Counter(command.provider for command in unknown),
        "Ever unknown, by outcome": _by_outcome(unknown),
        "Effects later than the settling time, by outcome": _by_outcome(_with_late_effects(ours, Index(ours))),
    }
    for title, counts in sections.items():
        yield from _table(f"{title}: {counts.total():,}", sorted(counts.items()))
    yield from _table("States", Counter(command.state for command in commands).most_common())
    yield from _table("Kinds of work", work_done(chronicle).items())
    yield from _table("Totals of the other tenant", _totals(chronicle.neighbour).items())
    yield from _table("Totals", _totals(ours).items())
    yield f"\nThe storm lasted {chronicle.storm.until - chronicle.storm.since:,.0f} s."
    yield f"\nChecks: {len(findings)}"
    for name, found in findings.items():
        yield f"  {'FAILED' if found else 'ok':8}{name}"
        yield from (f"{'':12}{finding}" for finding in found[:SHOWN])
        if found[SHOWN:]:
            yield f"{'':12}and {len(found) - SHOWN} more"
    excused = [name for name, found in check(chronicle, excusing=False).items() if len(found) > len(findings[name])]
    yield f"Checks that excused something later than the settling time: {', '.join(excused) or 'none'}"
    yield from _failed_scenes(chronicle, findings)


def _by_outcome(commands):
    return Counter(f"{command.state} ({command.code})" for command in commands)


def _with_late_effects(history, index):
    """A command comes once for each."""
    return [each for each in history.commands for effect in index.effects[each.id] if index.is_overdue(each, effect.at)]


def _totals(history):
    index, commands = Index(history), history.commands
    attempts = [attempt for command in commands for attempt in command.attempts]
    proposals, plans = {each.key: each.command for each in history.acknowledgements}, history.plan_acknowledgements
    lost = sum(command not in index.commands for command in proposals.values())
    return {
        "commands acknowledged, with plans' steps": len(proposals) + sum(len(each.steps) for each in plans),
        "commands lost": lost + sum(len(each.steps) - len(index.steps[each.plan]) for each in plans),
        "commands, with successors and reverts": len(commands),
        "plans, with successors and reverts": len(history.plans),
        "grants made": sum(len(command.times_of("grant.created")) for command in commands),
        "attempts": len(attempts),
        "writes that reached a provider or a caller": len(history.writes),
        "jobs": len(history.jobs),
        "effects": len(history.effects),
        "duplicate effects": len(history.effects) - len(index.effects),
        "effects later than the settling time": len(_with_late_effects(history, index)),
        "outcomes corrected": sum(bool(command.corrected_to) for command in commands),
        "late reports, from fenced-out workers and callers": sum(bool(attempt.late_outcome) for attempt in attempts),
        "commands ever in doubt": sum(command.was_in_doubt for command in commands),
        "commands ever unknown": sum(bool(command.times_of("command.unknown")) for command in commands),
    }


def _failed_scenes(chronicle, findings):
    """A finding belongs to the scene in which a command that it names was proposed."""
    proposed_at = {command.id: command.events[0].at for each in chronicle.histories for command in each.commands}
    times = {
        name: [proposed_at.get(id, 0) for finding in found for id in COMMAND_ID.findall(finding)]
        for name, found in findings.items()
    }
    for safeguard, (since, until) in chronicle.scenes.items():
        if failed := [name for name in findings if any(since < at < until for at in times[name])]:
            yield f"The scene of {safeguard} failed: {', '.join(failed)}"


def _table(title, rows):
    yield f"\n{title}"
    yield from (f"  {count:>8,}  {name}" for name, count in rows)
