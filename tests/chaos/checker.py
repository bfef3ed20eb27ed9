"""Holds the ledger against what providers and clients saw. A pure function of the chronicle, with no product code.

Each check yields what it finds wrong, and names the command wherever there is one.
"""

from tests.chaos.checks import authority, budgets, callers, cover, delivery, grants, jobs, plans, records, reverts, runs
from tests.chaos.checks.coverage import the_run_was_a_test
from tests.chaos.checks.index import Index
from tests.chaos.checks.tenants import nothing_crosses_between_tenants

OF_EACH_TENANT = [
    delivery.every_acknowledged_proposal_exists,
    delivery.every_effect_matches_its_digest,
    delivery.no_effect_repeats,
    delivery.every_write_has_its_attempt,
    delivery.replays_stay_within_the_window,
    delivery.every_success_has_its_effect,
    delivery.nothing_happened_means_no_effect,
    delivery.no_answer_is_taken_back,
    delivery.no_fenced_out_worker_finalises,
    delivery.all_come_to_rest,
    delivery.the_audit_verifies,
    authority.every_claim_was_authorised,
    authority.no_claim_follows_a_pause_or_cancellation,
    authority.no_claim_lacks_its_prerequisite,
    budgets.budgets_balance,
    runs.no_run_passes_its_limit,
    runs.no_run_is_stopped_short,
    records.no_cap_is_passed,
    records.no_writes_to_a_record_overlap,
    jobs.no_job_has_a_false_outcome,
    jobs.no_accepted_write_is_sent_again,
    plans.every_acknowledged_plan_exists,
    plans.no_step_lacks_its_plans_approval,
    plans.steps_in_order_stay_in_order,
    reverts.every_revert_was_reviewed,
    reverts.a_revert_undoes_its_original_once,
    grants.no_grant_covers_more_than_its_terms,
    grants.no_claim_follows_the_end_of_its_grant,
    cover.only_the_eligible_decide,
    callers.arguments_are_handed_out_once,
    callers.an_unreported_claim_ends_unknown,
]
OF_THE_RUN = [nothing_crosses_between_tenants, the_run_was_a_test]


def check(chronicle, excusing=True):
    """Each check's name, and what it found wrong. `excusing` is for what came later than the settling time."""
    tenants = [(history, Index(history, excusing)) for history in chronicle.histories]
    findings = {each.__name__: [found for tenant in tenants for found in each(*tenant)] for each in OF_EACH_TENANT}
    return findings | {each.__name__: list(each(chronicle)) for each in OF_THE_RUN}
