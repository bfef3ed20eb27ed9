"""A web process or a worker whose safeguards can be taken out: `python -m tests.chaos.mutant FOLDER COMMAND...`.

A safeguard is out for as long as the folder has a file of its name, so one cluster serves for them all.
"""

import os
import pkgutil
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import django

from agentgate.__main__ import main
from connectors.contract import Accepted, Done, NotSent, Refused

MUTATIONS = defaultdict(list)  # by safeguard: each function's place, and what stands in for it
# The database holds doubt too, and would stop the mutant by itself.
AS_OWNER = {"sticky-doubt": "DROP TRIGGER guard ON ledger_command"}


def without(safeguard, place):
    """The stand-in is given the real function, and then that function's arguments."""

    def register(stand_in):
        MUTATIONS[safeguard].append((place, stand_in))
        return stand_in

    return register


class AnyGeneration(int):
    def __eq__(self, other):
        return True

    def __ne__(self, other):
        return False

    __hash__ = int.__hash__


@without("fencing", "agentgate.dispatch.calls.perform")
def whoever_reports_is_the_latest_claimant(perform, job):
    return perform(replace(job, generation=AnyGeneration(job.generation)))


@without("sticky-doubt", "agentgate.dispatch.outcomes.record_attempt")
def a_refusal_speaks_for_earlier_attempts(record_attempt, journal, command, outcome, tries):
    command.in_doubt &= not isinstance(outcome, Refused)
    record_attempt(journal, command, outcome, tries)


@without("window-check", "ledger.recovery.next_step")
def no_time_has_passed(next_step, situation):
    return next_step(replace(situation, now=situation.attempts[0].started_at))


@without("run-limit", "ledger.commands.runs._calls_of")
def only_a_child_has_a_limit(calls_of, run):
    return calls_of(run) if run.parent_id else (run.tool_calls, None)


@without("batch-count", "ledger.commands.runs.spend_tool_calls")
def each_of_a_batch_sees_the_count_as_it_was_locked(spend_tool_calls, journal, *more):
    as_locked = dict(journal.tool_calls)
    limit = spend_tool_calls(journal, *more)
    journal.tool_calls = as_locked
    return limit


@without("turns", "ledger.turns.Lines.take_turn")
def nobody_is_ahead(take_turn, lines, command):
    take_turn(lines, command)


@without("rereads", "ledger.turns.Lines.written_since")
def the_first_read_stands(written_since, lines, command, moment):
    return False


@without("job-polling", "agentgate.dispatch.outcomes.record_attempt")
def accepted_is_done(record_attempt, journal, command, outcome, tries):
    record_attempt(journal, command, Done() if isinstance(outcome, Accepted) else outcome, tries)


@without("job-sent-once", "agentgate.dispatch.outcomes.record_attempt")
def accepted_is_worth_another_try(record_attempt, journal, command, outcome, tries):
    is_first = isinstance(outcome, Accepted) and not tries
    record_attempt(journal, command, NotSent("It is not done yet.") if is_first else outcome, tries)


@without("plan-approval", "approvals.plans.settling._lacks_approval")
def no_step_holds_up_its_plan(lacks_approval, journal, step):
    return False


@without("plan-order", "approvals.proposing.new_command")
def no_step_follows_another(new_command, *arguments, **fields):
    return new_command(*arguments, **fields | ({"after": []} if fields.get("plan_id") else {}))


@without("leaving-out", "approvals.plans.voting._left_out")
def an_approval_is_of_every_step(left_out, plan, every, numbers):
    return []


@without("revert-review", "approvals.deciding._guard_repeats")
def policy_alone_decides_on_a_revert(guard_repeats, journal, command, verdict):
    return verdict if command.reverts_id else guard_repeats(journal, command, verdict)


@without("one-revert", "approvals.reverts.asking.standing_reverts")
def nothing_has_a_revert_yet(standing_reverts, commands):
    return {}


@without("grant-count", "approvals.grants.covering.use_one")
def a_use_is_not_counted(use_one, command, grants):
    command.grant = next(iter(grants), None)
    return command.grant


@without("grant-ceiling", "approvals.grants.ceilings.is_within")
def any_amount_is_within(is_within, grant, offer, command):
    return True


@without("grant-revocation", "approvals.grants.covering.why_uncovered")
def a_revoked_grant_still_covers(why_uncovered, scope, command, verdict):
    return "" if command.grant.ended_at else why_uncovered(scope, command, verdict)


@without("grant-expiry", "approvals.grants.covering.why_uncovered")
def an_expired_grant_still_covers(why_uncovered, scope, command, verdict):
    return "" if command.grant.until <= scope.now else why_uncovered(scope, command, verdict)


@without("escalation-wait", "approvals.policy.requirements.Requirement.groups_after")
def every_group_is_asked_at_once(groups_after, requirement, waited):
    return groups_after(requirement, float("inf"))


@without("escalated-quorum", "approvals.review.quorum.missing")
def one_approval_is_enough_once_escalated(missing, requirements, approvals, command, authority):
    return {} if approvals and command.escalated_after else missing(requirements, approvals, command, authority)


@without("delegation-end", "ledger.tenants.authority.Member.covering")
def a_delegation_lasts_while_it_is_cached(covering, member, now=None):
    return list(member.covers)


@without("one-seat", "approvals.review.quorum.open_seats")
def a_filled_seat_is_open(open_seats, member, command, authority, now):
    return pkgutil.resolve_name("approvals.review.quorum.seats_of")(member, command, now)


@without("one-seat", "approvals.review.quorum.counted")
def every_approval_counts(counted, requirement, approvals, command, authority):
    return list(approvals)


@without("one-claim", "agentgate.dispatch.caller_claims._granted_before")
def any_claimant_is_the_first(granted_before, journal, command, claim_hash):
    return granted_before(journal, command, command.attempts_made[-1].request_hash if command.attempt_count else "")


@without("unreported-claim", "agentgate.dispatch.caller_reports._close")
def silence_means_that_nothing_happened(close, journal, command, said, *more):
    close(journal, command, "refused" if said == "in_doubt" else said, *more)


CONNECTORS = {}


@without("own-connections", "agentgate.dispatch.connector_cache.ConnectorCache.get")
def connectors_are_kept_by_name_alone(get, cache, connection):
    opened = get(cache, connection)
    return opened._replace(connector=CONNECTORS.setdefault(connection.name, opened.connector))


def install(switch, place, stand_in):
    owner, _, name = place.rpartition(".")
    real = pkgutil.resolve_name(place)

    def switched(*arguments, **options):
        return stand_in(real, *arguments, **options) if switch.exists() else real(*arguments, **options)

    setattr(pkgutil.resolve_name(owner), name, switched)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentgate.settings"
    django.setup()
    switches = Path(sys.argv.pop(1))
    for safeguard, mutations in MUTATIONS.items():
        for mutation in mutations:
            install(switches / safeguard, *mutation)
    main()
