"""What a run plays: a scene for each safeguard, and then every kind of work, mixed."""

from collections.abc import Callable
from typing import NamedTuple

from tests.chaos.work import callers, cover, grants, jobs, neighbour, notes, plans, recovery, refunds, reverts, runs

SCENES = {  # by the safeguard that survives each
    "fencing": recovery.stale_receipt,
    "sticky-doubt": recovery.refused_replay,
    "window-check": recovery.replay_due_after_the_window,
    "run-limit": runs.children_of_a_spent_run,
    "batch-count": runs.batch_past_the_limit,
    "turns": refunds.refund_during_a_job,
    "rereads": refunds.refunds_on_one_read,
    "job-polling": jobs.failing_job,
    "job-sent-once": jobs.finishing_job,
    "plan-approval": plans.allowed_step_beside_a_reviewed_one,
    "plan-order": plans.refused_first_step,
    "leaving-out": plans.step_left_out,
    "revert-review": reverts.revert_that_policy_allows,
    "one-revert": reverts.revert_asked_for_twice,
    "grant-count": grants.one_more_than_granted,
    "grant-ceiling": grants.more_than_the_ceiling,
    "grant-revocation": grants.revoked_during_a_pause,
    "grant-expiry": grants.expired_during_a_pause,
    "escalation-wait": cover.vote_before_its_time,
    "escalated-quorum": cover.lone_vote_after_escalation,
    "delegation-end": cover.vote_after_the_return,
    "one-seat": cover.two_votes_from_one_seat,
    "one-claim": callers.rival_claimants,
    "unreported-claim": callers.silent_claimant,
    "own-connections": neighbour.one_worker_for_both,
}


class Work(NamedTuple):
    deed: Callable
    commands: int = 1  # that the tenant's agents propose by it


DECK = [
    *[Work(notes.write)] * 94,
    *[Work(notes.write_a_batch, notes.BATCH)] * 11,
    Work(runs.crowd, runs.CROWD),
    *[Work(refunds.refund)] * 16,
    *[Work(jobs.ship)] * 8,
    *[Work(plans.propose, plans.STEPS)] * 4,
    *[Work(grants.ask)] * 12,
    *[Work(cover.ask)] * 6,
    *[Work(callers.ask)] * 8,
    *[Work(reverts.revert, 0)] * 5,
    Work(neighbour.flood, 0),
]


def dealt(commands, chance):
    """The deck, shuffled again and again, until so many commands are proposed."""
    hand = []
    while True:
        for work in chance.sample(DECK, len(DECK)):
            if not commands:
                return hand
            if work.commands <= commands:
                hand.append(work)
                commands -= work.commands
