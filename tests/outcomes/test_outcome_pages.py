"""What the console shows of turns, jobs, differences and corrections."""

import re

import pytest

from ledger.commands import retention
from ledger.models import Outbox
from tests.support.console import page_of, signed_in, words
from tests.support.record import lengthen, rows_read
from tests.support.shop import MAIL, NOTE, PAY_OUT, cancel_order, credit, latest, mail, note, pay_out, refund

pytestmark = pytest.mark.slow

FOLLOW_UP = {
    "follow_up": {
        "path": "/refunds/{receipt}",
        "failed": 'answer.status == "failed"',
        "done": 'answer.status == "paid"',
    }
}
MARKUP = "<b>Not</b> in the shop."


def read(gate, command, by="rita"):
    return signed_in(gate, by).get(page_of(command))


def listing(gate, name, by="omar", **query):
    return signed_in(gate, by).get(f"/t/{gate.slug}/{name}", query)


def links_to(response, command):
    return f'href="{page_of(command)}"' in response.text


def form_on(response):
    return dict(re.findall(r'name="(outcome|seen)" value="([^"]*)"', response.text))


def submit(gate, command, form, by="rita", note=MARKUP):
    return signed_in(gate, by).post(page_of(command, "correct"), form | {"note": note})


def corrections(gate, command):
    return [event["data"]["outcome"] for event in gate.events(command) if event["kind"] == "command.corrected"]


def decide_all(gate):
    for report in [gate.perform(job) for job in gate.claim()]:
        gate.complete(report)


def test_a_correction_comes_first_with_who_why_and_the_followers_sent(gate):
    command = note(gate)
    follower = gate.work_until(mail(gate, command), "succeeded")
    assert submit(gate, command, form_on(read(gate, command))).url == page_of(command)
    page = read(gate, command)
    shown = words(page)
    assert "Failed Corrected It was first recorded as succeeded." in shown
    assert shown.index(f"rita found that it did not take effect. {MARKUP}") < shown.index("The request")
    assert ("rita corrected it to failed" in shown, MARKUP in page.text) == (True, False)
    assert links_to(page, follower)
    assert "<title>Failed" in page.text


def test_a_form_sent_twice_corrects_once_and_an_old_one_undoes_nothing(gate):
    command = gate.work_until(note(gate), "succeeded")
    first = form_on(read(gate, command))
    assert [submit(gate, command, first).status_code for _ in range(2)] == [302, 302]
    assert submit(gate, command, form_on(read(gate, command)), "omar", "It is there.").status_code == 302
    refused = submit(gate, command, first)
    assert (refused.status_code, f"What you typed was not saved: {MARKUP}" in words(refused)) == (409, True)
    assert corrections(gate, command) == ["failed", "succeeded"]


def test_only_whoever_may_reconcile_corrects_and_only_what_was_sent(gate):
    command, denied = note(gate), refund(gate, 999)
    gate.work()
    offered = [form_on(read(gate, *each)) for each in [(command, "rita"), (command, "fay"), (denied, "rita")]]
    assert offered == [{"outcome": "failed"}, {}, {}]
    refusals = [
        submit(gate, command, offered[0], "fay"),
        submit(gate, command, offered[0], note=" "),
        submit(gate, command, offered[0], note="\0"),
        submit(gate, command, {"outcome": "unknown"}),
        submit(gate, command, offered[0] | {"seen": "never"}),
        submit(gate, denied, offered[0]),
    ]
    assert [response.status_code for response in refusals] == [403, 400, 400, 400, 400, 409]
    assert corrections(gate, command) == []


def test_an_erased_command_keeps_its_correction_without_the_note(gate):
    command = gate.work_until(note(gate), "succeeded")
    submit(gate, command, {"outcome": "failed"})
    retention.erase_command(gate.id, command["id"], "omar")
    page = read(gate, command)
    assert ("Corrected to failed" in words(page), MARKUP in words(page), form_on(page)) == (True, False, {})


def test_lists_filters_and_figures_go_by_the_corrected_outcome(gate, shop):
    shop.faults = [(422, {})]
    happened = gate.work_until(note(gate, run="errand"), "failed")
    done, undone, also_undone = (gate.work_until(note(gate, run="errand"), "succeeded") for _ in range(3))
    for command, outcome in ((happened, "succeeded"), (undone, "failed"), (also_undone, "failed")):
        submit(gate, command, {"outcome": outcome})
    omar = signed_in(gate, "omar")
    for state, expected in (("succeeded", [True, True, False]), ("failed", [False, False, True])):
        for address in (f"/t/{gate.slug}/history", "/admin/ledger/command/"):
            page = omar.get(address, {"state": state})
            assert [each["id"] in page.text for each in (done, happened, undone)] == expected
    assert words(listing(gate, "history")).count("Failed Corrected") == 2
    assert re.search("Succeeded 2 .* Failed 2 ", words(listing(gate, "overview")))
    run = gate.request("GET", "/runs/errand").json()["id"]
    assert all("2 failed 2 succeeded" in words(listing(gate, name)) for name in ("runs", f"runs/{run}"))
    in_admin = omar.get(f"/admin/ledger/command/{undone['id']}/change/").text
    assert ("To failed, by rita" in in_admin, "in the shop" in in_admin) == (True, False)


@pytest.mark.parametrize(
    ("status", "said"), [("failed", "The provider has since reported"), ("paid", "confirmed that it stands")]
)
def test_a_page_waits_for_the_providers_last_word(open_shop, shop, later, status, said):
    gate = open_shop(refund=FOLLOW_UP)
    command = gate.work_until(refund(gate, 20), "succeeded")
    assert "data-poll" in read(gate, command).text
    shop.refunds[command["id"]]["status"] = status
    later(gate, minutes=1)
    assert said in words(read(gate, command))
    assert links_to(listing(gate, "unknown"), command) == (status == "failed")


def test_a_waiting_command_links_to_what_it_waits_for_and_its_page_notices(gate):
    job = cancel_order(gate)
    follower, behind = mail(gate, job), credit(gate, 1)
    rita = signed_in(gate, "rita")
    decide_all(gate)
    assert "the provider started a job" in words(read(gate, job))
    assert f'">{job["id"]}</a> to succeed' in read(gate, follower).text
    assert f'behind command <a href="{page_of(job)}"' in read(gate, behind).text
    assert "its decision does not expire meanwhile" in words(read(gate, behind))

    before = rita.get(page_of(behind, "version")).text, len(gate.events(behind))
    gate.request("POST", "/pause", {"reason": "x", "agent": "support-bot"}, by="omar")
    with gate.scope() as scope:
        Outbox.objects.filter(command=behind["id"]).update(due_at=scope.now)
    assert gate.work_until(behind, "authorized")["code"] == "paused"
    assert (rita.get(page_of(behind, "version")).text != before[0], len(gate.events(behind))) == (True, before[1])


def test_a_command_that_the_viewer_may_not_see_is_not_linked(open_shop):
    gate = open_shop([{"name": "r", "actions": [NOTE], "then": "review", "reviewers": "finance"}])
    gate.file["connections"]["shop"]["visible_to"] = ["leads"]
    gate.apply()
    hidden = gate.work_until(cancel_order(gate), "executing")
    seen = gate.approve(note(gate, "8", after=[hidden["id"]]), "fay")
    gate.work()
    assert [f">{hidden['id']}</a>" in read(gate, seen, by).text for by in ("rita", "fay")] == [True, False]


def test_followers_that_the_viewer_may_not_see_are_only_counted(open_shop):
    gate = open_shop([{"name": "r", "actions": [NOTE], "then": "review", "reviewers": "finance"}])
    gate.file["connections"]["shop"]["visible_to"] = ["leads"]
    gate.apply()
    command = gate.approve(note(gate), "fay")
    follower = gate.work_until(mail(gate, command), "succeeded")
    submit(gate, command, {"outcome": "failed"}, "omar")
    page = read(gate, command, "fay")
    assert ("Not listed here: 1." in words(page), follower["id"] in page.text, MAIL in page.text) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize(("status", "said"), [("done", "job finished"), ("failed", "job failed")])
def test_an_overdue_job_can_be_asked_again(gate, shop, later, status, said):
    command = cancel_order(gate)
    later(gate, minutes=11)
    shown = words(read(gate, command))
    assert ("job is overdue" in shown, "Ask the provider again" in shown) == (True, True)
    shop.end_job(command["id"], status)
    signed_in(gate, "rita").post(page_of(command, "ask-again"))
    gate.work()
    assert said in words(read(gate, command))


def test_a_difference_is_shown_as_text_and_cannot_be_asked_away(open_shop, shop):
    lookup = {"path": "/orders/{resource}?op={operation_id}", "match": "has(answer.credit)"}
    gate = open_shop(credit={"confirm": "answer.credit == arguments.credit", "lookup": lookup})
    shop.faults = [(200, {"credit": "<i>5</i>"})]
    page = read(gate, gate.work_until(credit(gate, 100), "unknown"))
    assert 'What differs: credit was sent as 100, and came back as "<i>5</i>"' in words(page)
    assert [part in page.text for part in ("<i>5", "Ask the provider again", "It happened")] == [False, False, True]


def test_fresh_facts_stand_beside_the_frozen_ones(open_shop):
    gate = open_shop([{"name": "again", "actions": [PAY_OUT], "when": "facts.order.refunded > 0", "then": "review"}])
    first, second = pay_out(gate, 10), pay_out(gate, 11)
    decide_all(gate)
    gate.work()
    assert "facts.order.refunded When it was decided: 0 At its turn: 10" in words(read(gate, second))
    assert "Read again" not in words(read(gate, first))
    assert "The facts changed." in words(read(gate, latest(gate, second)))


def test_a_successor_that_no_person_saw_says_so(open_shop):
    gate = open_shop(refund={"when_moved": "decide"})
    first, second = refund(gate, 10), refund(gate, 11)
    decide_all(gate)
    gate.work()
    said = ["Decided by policy alone." in words(read(gate, latest(gate, each))) for each in (first, second)]
    assert said == [False, True]


def test_an_action_that_was_only_accepted_is_named_until_it_is_remedied(gate, shop):
    assert "Unconfirmed" not in words(listing(gate, "connections"))
    shop.faults = [(202, {"id": "n"})]
    command = gate.work_until(note(gate), "succeeded")
    assert "Succeeded Unconfirmed" in words(read(gate, command))
    shown = words(listing(gate, "connections"))
    assert re.findall(r"(shop\.[\w.]+)(?:(?!shop\.).)*Unconfirmed", shown) == [NOTE]
    assert ("give it a job" in shown, "statuses: {202: done}" in shown) == (True, True)
    gate.file["connections"]["shop"]["actions"]["note.create"]["statuses"] = {"202": "done"}
    gate.apply()
    assert "Unconfirmed" not in words(listing(gate, "connections"))


def test_connections_say_what_takes_turns_and_when_the_provider_is_busy(gate, shop, clock):
    turns = re.findall(r"shop\.([\w.]+)(?:(?!shop\.).)*take turns", words(listing(gate, "connections")))
    assert sorted(turns) == ["credit.set", "payout.create", "refund.create"]
    shop.faults = [(429, {}, {"Retry-After": "300"})]
    note(gate)
    gate.work()
    assert "has asked for no requests until" in words(listing(gate, "connections"))
    clock.advance(gate, minutes=6)
    assert "has asked for no requests" not in words(listing(gate, "connections"))


def test_a_long_history_of_acceptances_is_not_read(gate, shop, owner_db):
    shop.faults = [(202, {"id": "n"})]
    lengthen(owner_db, gate.work_until(note(gate), "succeeded"), 3000)
    owner_db.execute("ANALYZE ledger_command")
    omar = signed_in(gate, "omar")
    for name in ("connections", "history?state=failed"):
        assert rows_read(lambda name=name: omar.get(f"/t/{gate.slug}/{name}")) < 100, name
