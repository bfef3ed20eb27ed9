import uuid
from collections import Counter

import pytest

from ledger import budgets
from ledger.journal import journal_for
from tests.support.gate import NOTE, UPDATE, at_once
from tests.support.record import rows_read


def budget(gate, **entry):
    gate.apply(
        budgets=[
            {
                "name": "credit",
                "actions": [NOTE],
                "per": "tenant",
                "window": "1d",
                "limit": 100,
                "sum": "arguments.amount",
                **entry,
            }
        ]
    )


def spend(gate, amount, **more):
    return gate.propose(NOTE, {"body": uuid.uuid4().hex, "amount": amount, "extra": more.pop("extra", "")}, **more)


def test_twenty_at_once_and_exactly_three_fit(gate, crm):
    budget(gate)
    gate.token()
    commands = at_once(*[lambda: spend(gate, 30)] * 20)
    gate.work()
    assert Counter(command["code"] for command in commands) == {"allowed": 3, "budget_exhausted": 17}
    assert len(crm.effects) == 3


def test_the_window_rolls_and_exhaustion_says_when(gate, clock):
    budget(gate)
    gate.work_until(spend(gate, 60), "succeeded")
    clock.advance(gate, hours=12)
    gate.work_until(spend(gate, 40), "succeeded")
    denied = spend(gate, 50)
    assert "budget credit" in denied["detail"] and "reopens at 20" in denied["detail"]
    assert "never fits" in spend(gate, 101)["detail"]
    clock.advance(gate, hours=12)
    assert [spend(gate, amount)["state"] for amount in (61, 60)] == ["denied", "authorized"]


def test_a_longer_window_counts_what_the_shorter_let_go(gate, clock):
    budget(gate)
    gate.work_until(spend(gate, 60), "succeeded")
    clock.advance(gate, days=2)
    assert spend(gate, 0)["state"] == "authorized"
    budget(gate, window="7d")
    assert [spend(gate, amount)["state"] for amount in (41, 40)] == ["denied", "authorized"]


def test_what_did_not_happen_is_released_once(gate, crm):
    budget(gate)
    cancelled = spend(gate, 50)
    for _ in range(2):
        gate.act("cancel", cancelled, "support-bot")
    crm.fail_next("status", status=422)
    gate.work_until(spend(gate, 100), "failed")
    assert [spend(gate, amount)["state"] for amount in (100, 1)] == ["authorized", "denied"]


def test_an_unknown_keeps_its_reservation_until_it_is_reconciled(make_crm, make_gate, clock):
    gate = make_gate(crm := make_crm(deduplicates=False, lookup=False))
    budget(gate)
    crm.fail_next("drop")
    unknown = gate.work_until(spend(gate, 100), "unknown")
    clock.advance(gate, days=2)
    assert spend(gate, 1)["state"] == "denied"
    gate.act("reconcile", unknown, outcome="failed", note="not there")
    assert spend(gate, 100)["state"] == "authorized"


@pytest.mark.parametrize("expression", ["-1", "1.5", "'1'", "true", "arguments.missing"])
def test_an_amount_is_a_whole_number_of_zero_or_more(gate, expression):
    budget(gate, sum=f"arguments.amount > 0 ? {expression} : 0")
    assert spend(gate, 1)["code"] == "invalid_amount"


@pytest.mark.parametrize(
    ("entry", "first", "other"),
    [
        ({"per": "agent"}, {}, {"by": "rita-desktop"}),
        ({"per": "resource"}, {}, {"resource": "43"}),
        ({"per": "run"}, {"run": "one"}, {"run": "two"}),
        ({"per": "key", "key": "arguments.extra"}, {"extra": "EUR"}, {"extra": "USD"}),
    ],
)
def test_accounts_are_kept_apart(gate, entry, first, other):
    budget(gate, **entry)
    assert [spend(gate, 100, **who)["state"] for who in (first, other, first)] == ["authorized", "authorized", "denied"]


def test_past_the_limit_a_person_can_be_asked(gate, crm):
    budget(gate, then="review")
    unattended, asked = spend(gate, 80), spend(gate, 80)
    assert (unattended["state"], asked["code"], "budget credit" in asked["detail"]) == (
        "authorized",
        "over_budget",
        True,
    )
    gate.work_until(gate.approve(asked), "succeeded")
    assert spend(gate, 1)["state"] == "awaiting_approval"


def test_approvals_at_once_cannot_overdraw(gate):
    budget(gate, actions=[UPDATE], sum="arguments.credit")
    waiting = [gate.awaiting({"credit": 60}, resource=contact) for contact in ("42", "43", "44")]
    gate.token("rita")
    approved = at_once(*[lambda command=command: gate.approve(command) for command in waiting])
    assert Counter(command["code"] for command in approved) == {"approved": 1, "budget_exhausted": 2}


def test_a_budget_spent_while_waiting_asks_its_own_reviewers(gate):
    budget(gate, actions=[UPDATE], sum="arguments.credit", then="review", reviewers="finance")
    first, second = (gate.awaiting({"credit": 60}, resource=contact) for contact in ("42", "43"))
    gate.approve(first)
    successor = gate.work_until(gate.approve(second)["successor"], "awaiting_approval")
    assert "one approval from finance" in successor["detail"]


def test_an_admission_does_not_read_what_the_window_holds(gate, owner_db):
    budget(gate)
    for _ in range(60):
        spend(gate, 1)
    gate.work()
    owner_db.execute("VACUUM ANALYZE ledger_reservation")
    draws = [budgets.Draw("credit", "tenant", 86400, 100, 1)]
    with journal_for(gate.id) as journal:

        def read_balances():
            balances = budgets.peek_balances(journal, draws) + budgets.lock_balances(journal, draws)
            assert [balance.used for balance in balances] == [60, 60]

        assert rows_read(read_balances, "ledger_reservation") < 10
