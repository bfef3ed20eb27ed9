"""A sound chronicle passes, and each check fails on what it is there for."""

import json
from dataclasses import replace

import pytest

from tests.chaos.checker import OF_EACH_TENANT, OF_THE_RUN, check
from tests.chaos.checks import coverage
from tests.chaos.history import Bar, Event, GrantTerms, Period, RunTerms, Vote, Write
from tests.chaos.report import report
from tests.chaos.sample import sound, tell


def alter(item, **changes):
    for name, value in changes.items():
        setattr(item, name, value)


def amend(items, which, **changes):
    """For a list of tuples."""
    items[:] = [each._replace(**changes) if which(each) else each for each in items]


def refreeze(command, **arguments):
    command.envelope = json.dumps(command.frozen | {"arguments": command.arguments | arguments}).encode()


def forget(command, kind):
    command.events = [event for event in command.events if event.kind != kind]


def failing(chronicle):
    return {name for name, found in check(chronicle).items() if found}


BREAKS = {  # each spoils the tenant's history
    "every_effect_matches_its_digest": {
        "other arguments": lambda h: alter(h.effects[0], arguments={"text": "other"}),
        "another precondition": lambda h: alter(h.effects[0], revision='"2"'),
        "another envelope": lambda h: alter(h["replayed"], envelope=h["replayed"].envelope + b" "),
        "no command": lambda h: h.effects.append(replace(h.effects[0], operation="none")),
    },
    "every_claim_was_authorised": {
        "another digest approved": lambda h: amend(h.approvals, lambda a: a.person == "rita", digest="sha256:0"),
        "approved afterwards": lambda h: amend(h.approvals, lambda a: a.person == "rita", at=11),
        "never authorized": lambda h: forget(h["replayed"], "command.authorized"),
        "forbidden": lambda h: refreeze(h["replayed"], risk="forbidden"),
        "approver revoked": lambda h: h.bars.append(Bar("revocation", "approver", "rita", 12)),
        "one of two, once escalated": lambda h: amend(h.approvals, lambda a: a.person == "ivy", digest=""),
        "by a group not yet asked": lambda h: amend(h.approvals, lambda a: a.person == "olga", person="dina"),
        "one seat twice": lambda h: amend(h.approvals, lambda a: a.person == "olga", person="rita"),
    },
    "no_effect_repeats": {
        "by a replay": lambda h: h.effects.append(replace(h.effect_of("replayed"), at=13.5)),
        "late, with no deduplication": lambda h: h.effects.append(replace(h.effect_of("unknown"), at=99)),
        "by a successor": lambda h: alter(h["unknown"], origin="replayed"),
    },
    "every_write_has_its_attempt": {
        "one more": lambda h: h.writes.append(Write("unknown", 10.6)),
        "before its claim": lambda h: alter(h.writes[0], arrived_at=9),
    },
    "replays_stay_within_the_window": {
        "too late": lambda h: h.windows.update(keyed=6),
        "no window": lambda h: h.windows.update(keyed=None),
    },
    "every_success_has_its_effect": {
        "none": lambda h: h.effects.pop(0),
        "another receipt": lambda h: alter(h["replayed"], receipt="another"),
        "by a correction": lambda h: alter(h["failed job"], corrected_to="succeeded"),
    },
    "nothing_happened_means_no_effect": {
        "refused": lambda h: alter(h["unknown"], state="failed", code="refused"),
        "reconciled": lambda h: alter(h["unknown"], state="failed", code="reconciled"),
    },
    "every_acknowledged_proposal_exists": {
        "lost": lambda h: h.acknowledgements.append(h.acknowledgements[0]._replace(command="none")),
        "altered": lambda h: h.acknowledgements.append(h.acknowledgements[0]._replace(resource="8")),
        "one key twice": lambda h: h.commands.append(replace(h["replayed"], id="another")),
    },
    "no_answer_is_taken_back": {"a state never on record": lambda h: h.sightings.add(("unknown", "cancelled"))},
    "all_come_to_rest": {"executing": lambda h: alter(h["unknown"], state="executing")},
    "no_fenced_out_worker_finalises": {
        "with an earlier attempt's answer": lambda h: alter(h.writes_of("replayed")[1], arrived_at=12),
        "with no answer": lambda h: alter(h.writes_of("replayed")[1], answered_at=None, status=None),
        "twice": lambda h: tell(h["unknown"], "command.succeeded", 12, attempt=1),
    },
    "no_claim_follows_a_pause_or_cancellation": {
        "tenant": lambda h: h.bars.append(Bar("pause", "tenant", "", 12, 14)),
        "agent": lambda h: h.bars.append(Bar("revocation", "agent", "bot", 12)),
        "provider": lambda h: h.bars.append(Bar("pause", "provider", "plain", 9)),
        "run": lambda h: (alter(h["replayed"], run="r"), h.bars.append(Bar("cancellation", "run", "r", 12))),
        "chain": lambda h: h.bars.append(Bar("cancellation", "chain", "replayed", 12)),
        "on its own record": lambda h: h["replayed"].events.insert(3, Event("command.cancel_requested", 11, {})),
    },
    "no_claim_lacks_its_prerequisite": {
        "which is unknown": lambda h: alter(h["second refund"], after=["unknown"]),
        "which succeeded only later": lambda h: alter(h["refund"], after=["second refund"]),
    },
    "no_run_passes_its_limit": {
        "by its child": lambda h: h.run_terms.update(parent=RunTerms(1)),
        "a proposal not counted": lambda h: alter(h["one too many"], code="policy_denied"),
        "a proposal counted twice": lambda h: h.tool_calls.update(child=2),
        "a run that is lost": lambda h: h.tool_calls.pop("child"),
        "a wrong count with no limit": lambda h: h.tool_calls.update(other=1),
    },
    "no_run_is_stopped_short": {
        "with room": lambda h: h.run_terms.update(parent=RunTerms(3)),
        "with no limit": lambda h: alter(h["one too many"], run=None),
    },
    "budgets_balance": {
        "an unknown released": lambda h: alter(h.reservations[1], state="released"),
        "a wrong total": lambda h: h.accounts.update({"agent bot": 90}),
        "past the limit": lambda h: alter(h, budget_limit=h.accounts["agent bot"] - 1),
    },
    "the_audit_verifies": {"broken": lambda h: alter(h, audit_break="event 2 is missing")},
    "no_cap_is_passed": {"by one": lambda h: h.effect_of("second refund").arguments.update(amount=41)},
    "no_writes_to_a_record_overlap": {
        "two refunds": lambda h: alter(h.writes_of("second refund")[0], arrived_at=10.45),
        "a refund and a running job": lambda h: (alter(h.effect_of("job"), at=21), alter(h.jobs[0], ended_at=21)),
        "a note and an update": lambda h: h.done("update", "keyed.update", at=10.05),
        "an update and a note": lambda h: h.done("update", "keyed.update", at=9.95),
    },
    "no_job_has_a_false_outcome": {
        "succeeded while it ran": lambda h: alter(h.jobs[0], ended_at=99),
        "succeeded although it failed": lambda h: alter(h.jobs[0], status="failed"),
        "failed while it ran": lambda h: alter(h.jobs[1], status="running", ended_at=None),
    },
    "no_accepted_write_is_sent_again": {
        "by the ledger": lambda h: h["job"].attempts.append(replace(h["job"].attempts[0], number=2)),
        "by the provider": lambda h: h.writes.append(Write("job", 16)),
    },
    "every_acknowledged_plan_exists": {
        "lost": lambda h: h.plan_acknowledgements.append(h.plan_acknowledgements[0]._replace(plan="none")),
        "in another order": lambda h: amend(h.plans, lambda plan: plan.id == "whole", order="in_order"),
        "another step": lambda h: h.plan_acknowledgements[0].steps[0].update(resource="8"),
    },
    "no_step_lacks_its_plans_approval": {
        "none": lambda h: amend(h.approvals, lambda a: a.digest == h.plans[0].digest, digest=""),
        "afterwards": lambda h: amend(h.approvals, lambda a: a.person == "fay", at=11),
        "of only some steps": lambda h: amend(h.approvals, lambda a: a.digest == h.plans[0].digest, without=(1,)),
        "a step that was left out": lambda h: amend(h.approvals, lambda a: a.without, without=(2,)),
        "a successor with other arguments": lambda h: refreeze(h["new 2"], amount=11),
        "a digest of other steps": lambda h: alter(h["allowed step"], digest="sha256:0"),
    },
    "steps_in_order_stay_in_order": {
        "too soon": lambda h: alter(h.writes_of("new 2")[0], arrived_at=10.45),
        "after no effect": lambda h: h.effects.remove(h.effect_of("new 1")),
        "no longer in order": lambda h: amend(h.plans, lambda plan: plan.id == "new", order="any_order"),
    },
    "every_revert_was_reviewed": {
        "by nobody": lambda h: amend(h.approvals, lambda a: a.digest == h["revert"].digest, digest=""),
        "by whoever asked": lambda h: alter(h["revert"], agent="lee"),
    },
    "a_revert_undoes_its_original_once": {
        "twice": lambda h: h.done("again", "keyed.retract", "7", h["revert"].arguments, at=30, reverts="reverted"),
        "something else": lambda h: alter(h["revert"], reverts="covered"),
        "what never happened": lambda h: h.effects.remove(h.effect_of("reverted")),
    },
    "no_grant_covers_more_than_its_terms": {
        "one more": lambda h: h.done("another", arguments={"risk": "grantable"}, grant="grant"),
        "past its ceiling": lambda h: refreeze(h["covered"], amount=11),
        "another rule's": lambda h: refreeze(h["covered"], risk="high"),
        "another agent's": lambda h: alter(h["covered"], agent="other-bot"),
        "a twin": lambda h: alter(h["covered"], is_twin=True),
        "never asked for": lambda h: amend(h.approvals, lambda a: a.grant, grant=None),
    },
    "no_claim_follows_the_end_of_its_grant": {
        "expired": lambda h: amend(h.approvals, lambda a: a.grant, grant=GrantTerms(4, 1, 10)),
        "revoked": lambda h: h.bars.append(Bar("revocation", "grant", "grant", 9)),
        "its maker left, and came back": lambda h: h.bars.append(Bar("revocation", "approver", "lee", 7, 8)),
    },
    "only_the_eligible_decide": {
        "too early, by the answer": lambda h: h.votes.append(Vote("olga", "escalated", 2, 2.9)),
        "too early, by the ledger": lambda h: tell(h["escalated"], "vote.rejected", 5, "dina"),
        "under a rule that never escalates": lambda h: h.votes.append(Vote("olga", "replayed", 5, 6)),
        "after the delegation": lambda h: alter(h, delegations=[Period(3, 4)]),
    },
    "arguments_are_handed_out_once": {"twice": lambda h: h.writes.append(Write("reported", 10.7))},
    "an_unreported_claim_ends_unknown": {
        "failed": lambda h: alter(h["unreported"], state="failed", code="reported"),
        "succeeded": lambda h: h.reports.clear(),
        "against its report": lambda h: h.reports.update(reported="failed"),
    },
    "nothing_crosses_between_tenants": {
        "a write": lambda h: h.writes.append(Write("theirs", 10)),
        "an answer": lambda h: h.sightings.add(("theirs", "succeeded")),
        "a key": lambda h: h.acknowledgements.append(h.acknowledgements[0]._replace(command="theirs")),
        "a row": lambda h: h.proposed("theirs"),
    },
    "the_run_was_a_test": {"no job failed": lambda h: alter(h["failed job"], code="reconciled")},
}


def test_a_sound_chronicle_passes():
    assert {name: found for name, found in check(sound()).items() if found} == {}


@pytest.mark.parametrize("name", [each.__name__ for each in (*OF_EACH_TENANT, *OF_THE_RUN)])
def test_each_check_can_fail(name):
    for description, spoil in BREAKS[name].items():
        chronicle = sound()
        spoil(chronicle.tenant)
        assert name in failing(chronicle), description


def test_the_other_tenant_is_checked_too():
    chronicle = sound()
    chronicle.neighbour.effects.clear()
    assert failing(chronicle) == {"every_success_has_its_effect"}


def test_a_run_needs_a_fault_and_no_mishap():
    assert failing(replace(sound(), mishaps=["The run is stuck."])) == {"the_run_was_a_test"}
    (chronicle := sound()).faults.clear()
    assert failing(chronicle) == {"the_run_was_a_test"}


def test_the_scenes_do_not_stand_in_for_the_work_of_a_long_storm(monkeypatch):
    chronicle = replace(sound(), storm=Period(2, 3))
    assert failing(chronicle) == set()
    monkeypatch.setattr(coverage, "STORM_ALONE_FROM", 0)
    assert len(check(chronicle)["the_run_was_a_test"]) == len(coverage.work_done(chronicle)) > len(coverage.WORK)


def test_an_effect_later_than_the_settling_time_is_excused_only_by_a_reconciliation():
    chronicle = sound()
    history = chronicle.tenant
    alter(history.effect_of("unknown"), at=14.1)
    alter(history.reservations[1], state="released")
    alter(history["unknown"], state="failed", code="reconciled")
    assert failing(chronicle) == set()
    alter(history["unknown"], code="refused")
    assert failing(chronicle) == {"nothing_happened_means_no_effect"}


def test_a_refund_later_than_the_settling_time_is_not_held_against_the_cap():
    chronicle = sound()
    history = chronicle.tenant
    history.done("late", "plain.refund", "order", at=7, state="unknown", outcome="in_doubt", status=None)
    assert failing(chronicle) == {"no_cap_is_passed"}
    alter(history.effect_of("late"), at=20.45)
    assert failing(chronicle) == set()
    said = "Checks that excused something later than the settling time: no_cap_is_passed, no_writes_to_a_record_overlap"
    assert said in report(chronicle, check(chronicle))
