"""The whole command: it passes as the product is, and fails with a safeguard taken out."""

import re
import subprocess
import sys

import psutil
import pytest

from agentgate.ops.embedded.processes import end_with_parent, wait_until
from tests.chaos.cluster import PATIENCE, ROOT
from tests.chaos.mutant import MUTATIONS
from tests.support.running import alive

pytestmark = [pytest.mark.slow, pytest.mark.timeout(5 * PATIENCE)]

CAUGHT_BY = {
    "fencing": "no_fenced_out_worker_finalises",
    "sticky-doubt": "nothing_happened_means_no_effect",
    "window-check": "no_effect_repeats",
    "run-limit": "no_run_passes_its_limit",
    "batch-count": "no_run_passes_its_limit",
    "turns": "no_writes_to_a_record_overlap",
    "rereads": "no_cap_is_passed",
    "job-polling": "no_job_has_a_false_outcome",
    "job-sent-once": "no_accepted_write_is_sent_again",
    "plan-approval": "no_step_lacks_its_plans_approval",
    "plan-order": "steps_in_order_stay_in_order",
    "leaving-out": "no_step_lacks_its_plans_approval",
    "revert-review": "every_revert_was_reviewed",
    "one-revert": "a_revert_undoes_its_original_once",
    "grant-count": "no_grant_covers_more_than_its_terms",
    "grant-ceiling": "no_grant_covers_more_than_its_terms",
    "grant-revocation": "no_claim_follows_the_end_of_its_grant",
    "grant-expiry": "no_claim_follows_the_end_of_its_grant",
    "escalation-wait": "only_the_eligible_decide",
    "escalated-quorum": "every_claim_was_authorised",
    "delegation-end": "only_the_eligible_decide",
    "one-seat": "every_claim_was_authorised",
    "one-claim": "arguments_are_handed_out_once",
    "unreported-claim": "an_unreported_claim_ends_unknown",
    "own-connections": "nothing_crosses_between_tenants",
}


def chaos(folder, *arguments):
    """Its exit status, and all that it printed."""
    command, log, family = [sys.executable, "-m", "tests.chaos", *arguments], folder / "output", set()
    with log.open("w") as output:
        run = psutil.Popen(command, cwd=ROOT, stdout=output, stderr=subprocess.STDOUT, preexec_fn=end_with_parent)
    try:
        while run.poll() is None:
            family.update(run.children(recursive=True))
            wait_until(lambda: run.poll() is not None, 1)
    finally:
        if run.poll() is None:
            run.terminate()
    assert wait_until(lambda: not any(map(alive, family)), PATIENCE), "It left a process running."
    return run.returncode, log.read_text()


def test_the_promises_hold_through_every_kind_of_fault(tmp_path):
    status, printed = chaos(tmp_path, "--seed=1", "--commands=400", "--faults=11", f"--logs={tmp_path}")
    assert status == 0, printed
    status, judged_again = chaos(tmp_path, f"--recheck={tmp_path}")
    assert status == 0 and judged_again in printed


def test_each_scene_fails_without_its_safeguard(tmp_path):
    status, printed = chaos(tmp_path, "--commands=0", "--faults=0", "--without", *MUTATIONS)
    failed = dict(re.findall(r"^The scene of (\S+) failed: (.+)$", printed, re.MULTILINE))
    missed = [safeguard for safeguard in MUTATIONS if CAUGHT_BY[safeguard] not in failed.get(safeguard, "").split(", ")]
    assert (status, missed) == (1, []), printed
