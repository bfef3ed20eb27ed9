"""A command costs the same however many are queued behind it, whatever PostgreSQL's statistics say."""

import pytest

from tests.support.record import rows_read, run
from tests.support.shop import note

QUEUED = 200


@pytest.fixture
def backlog(gate, owner_db):
    """Notes on one order, which PostgreSQL last looked at while they all waited for one pause."""
    run("pause", gate.slug, "--reason", "incident")
    for _ in range(QUEUED):
        note(gate)
    gate.work()
    owner_db.execute("ANALYZE ledger_outbox, ledger_turn")
    run("resume", gate.slug)


def test_neither_a_claim_nor_a_completion_reads_the_backlog(gate, backlog):
    jobs = []
    assert rows_read(lambda: jobs.extend(gate.claim(limit=1)), "ledger_turn") < 10
    (report,) = map(gate.perform, jobs)
    assert rows_read(lambda: gate.complete(report), "ledger_outbox") < 10
    assert gate.state(report.job.command_id) == "succeeded"
