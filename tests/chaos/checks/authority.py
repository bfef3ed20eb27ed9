"""Nothing is sent without the approvals that it needs, or while something forbids it."""

from tests.chaos.checks.cover import seat_of
from tests.chaos.tenant import approvals_needed


def needs(command):
    """How many approvals, or None if no number would do."""
    is_reviewed_successor = bool(command.origin) and not command.plan
    return approvals_needed(command.verb, command.arguments, command.is_twin or is_reviewed_successor)


def approvals_of(command, index):
    """A step's are its plan's. One that left steps out counts only where none of those went ahead."""
    if not command.plan:
        return index.approvals[command.digest]
    plan = index.plans[command.plan]
    found = [each for each in index.approvals[plan.digest] if _was_heeded(each, plan, index)]
    if replaced := index.replaced.get(plan.id):
        found += [each for each in index.approvals[replaced.digest] if _carries_over(each, replaced, index)]
    return found


def _left_out(approval, plan, index):
    steps = index.steps[plan.id]
    if approval.without and plan.order == "in_order":
        return steps[min(approval.without) - 1 :]
    return [step for step in steps if step.step in approval.without]


def _was_heeded(approval, plan, index):
    """A step that policy has denied is left out with no need of a successor."""
    return not any(step.times_of("command.authorized") for step in _left_out(approval, plan, index))


def _carries_over(approval, plan, index):
    left_out = _left_out(approval, plan, index)
    kept = {step.id: _substance(step) for step in index.steps[plan.id] if step not in left_out}
    return left_out and all(kept.get(step.predecessor) == _substance(step) for step in index.steps[plan.successor])


def _substance(step):
    return step.action, step.frozen.get("resource"), step.arguments


def seats_filled(command, moment, history, index):
    """By the approvals that had been sent by then, of people who could still approve. Nobody approves their own."""
    people = {each.person for each in approvals_of(command, index) if each.at < moment}
    seats = {seat_of(person, command, moment, history, index) for person in people} - {None, command.agent}
    return [seat for seat in seats if not index.bar_on([("approver", seat)], moment)]


def every_claim_was_authorised(history, index):
    for command in history.commands:
        if not command.attempts:
            continue
        needed = needs(command)
        if needed is None or not command.times_of("command.authorized"):
            yield f"{command.id} was claimed, and was forbidden or never authorized"
            continue
        for attempt in command.attempts if needed and not command.grant else ():  # grants have their own check
            if (filled := len(seats_filled(command, attempt.started_at, history, index))) < needed:
                yield f"{command.id} was claimed with {filled} of {needed} approvals of its digest"


def no_claim_follows_a_pause_or_cancellation(history, index):
    for command in history.commands:
        subjects = [("tenant", ""), ("agent", command.agent), ("provider", command.provider), ("run", command.run)]
        subjects.append(("chain", command.origin or command.id))
        for attempt in command.attempts:
            if bar := index.bar_on(subjects, attempt.started_at):
                yield f"{command.id} was claimed after the {bar.why} of its {bar.scope}"
        kinds = [event.kind for event in command.events]
        for kind in {"command.cancel_requested", "command.cancelled"}.intersection(kinds):
            if "command.executing" in kinds[kinds.index(kind) :]:
                yield f"{command.id} was claimed after its {kind}"


def no_claim_lacks_its_prerequisite(history, index):
    for command in history.commands:
        for earlier in command.after if command.attempts else ():
            chain = [index.commands[earlier], *index.successors[earlier]]
            if not any(each.outcome == "succeeded" for each in chain):
                yield f"{command.id} was claimed, and {earlier} never succeeded"
            for write in index.writes[command.id][:1]:
                if not any(effect.at < write.arrived_at for each in chain for effect in index.effects[each.id]):
                    yield f"{command.id} reached its provider before {earlier} had its effect"
