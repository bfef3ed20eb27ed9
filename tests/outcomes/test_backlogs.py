"""After a pause, a command costs the same however many are queued behind it."""

import pytest

from tests.support.record import rows_read, run
from tests.support.shop import credit, note

QUEUED = 200


def queue(gate, owner_db, propose, *paused):
    """PostgreSQL takes its statistics while all of them wait for one pause."""
    run("pause", gate.slug, *paused, "--reason", "incident")
    for number in range(QUEUED):
        propose(number)
    gate.work()
    owner_db.execute("ANALYZE ledger_outbox, ledger_turn")
    run("resume", gate.slug, *paused)


@pytest.mark.parametrize("paused", [(), ("--agent", "support-bot")], ids=["in line", "aside"])
def test_neither_a_claim_nor_a_completion_reads_the_backlog(gate, owner_db, paused):
    queue(gate, owner_db, lambda _: note(gate), *paused)
    jobs = []
    assert rows_read(lambda: jobs.extend(gate.claim(limit=1)), "ledger_turn") < 10
    (report,) = map(gate.perform, jobs)
    assert rows_read(lambda: gate.complete(report), "ledger_outbox") < 10
    assert gate.state(report.job.command_id) == "succeeded"


def test_a_claim_does_not_read_the_line_of_exclusive_writes(gate, owner_db):
    queue(gate, owner_db, lambda amount: credit(gate, amount))
    (job,) = gate.claim(limit=QUEUED)
    gate.complete(gate.perform(job))
    jobs = []
    assert rows_read(lambda: jobs.extend(gate.claim(limit=1)), "ledger_turn") < 10
    assert len(jobs) == 1
