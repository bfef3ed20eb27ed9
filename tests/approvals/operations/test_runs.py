from collections import Counter

from ledger.commands import runs
from ledger.journal import journal_for
from ledger.models import Run
from tests.support.gate import GET, NOTE, at_once


def start(gate, name, **body):
    return gate.request("POST", "/runs", {"name": name, **body})


def read(gate, name):
    return gate.request("GET", f"/runs/{name}").json()


def test_a_caller_can_lower_limits_but_not_raise_them(gate):
    gate.apply(runs={"tool_calls": 5, "seconds": 60})
    raised = start(gate, "errand", limits={"tool_calls": 6})
    assert (raised.status_code, raised.json()["field"]) == (400, "limits.tool_calls")
    lowered = start(gate, "errand", limits={"tool_calls": 2})
    assert lowered.json()["limits"] == {"tool_calls": 2, "tokens": None, "seconds": 60, "concurrency": None}
    assert [start(gate, "errand", limits={"tool_calls": calls}).status_code for calls in (2, 3)] == [200, 409]


def test_tool_calls_are_counted_atomically_across_a_family(gate):
    start(gate, "parent", limits={"tool_calls": 3})
    start(gate, "child", parent="parent")
    commands = at_once(*[lambda run=run: gate.propose(run=run) for run in ("parent", "child") * 5])
    assert Counter(command["code"] for command in commands) == {"allowed": 3, "run_limit": 7}


def test_tokens_are_reserved_and_then_settled(gate):
    start(gate, "parent", limits={"tokens": 100})
    start(gate, "errand", parent="parent")
    with journal_for(gate.id):
        lineage = runs.lock_lineage(Run.objects.get(name="errand"))
        runs.add_tokens(lineage, 80)
        assert list(Run.objects.values_list("tokens", flat=True)) == [80, 80]
        runs.add_tokens(lineage, 10 - 80)
        assert list(Run.objects.values_list("tokens", flat=True)) == [10, 10]


def test_a_run_out_of_time_sends_nothing_more(gate, crm, clock):
    start(gate, "errand", limits={"seconds": 60})
    queued = gate.propose(run="errand")
    clock.advance(gate, seconds=61)
    gate.work()
    assert (gate.state(queued), gate.propose(run="errand")["code"], crm.writes) == ("expired", "run_limit", [])


def test_a_limit_on_concurrency_queues(gate, crm):
    start(gate, "parent", limits={"concurrency": 2})
    start(gate, "child", parent="parent")
    commands = [gate.propose(run=run) for run in ("parent", "child") * 3]
    running = gate.claim()
    assert (len(running), gate.claim(), gate.get(commands[-1])["code"]) == (2, [], "queued")
    gate.complete(gate.perform(running.pop()))
    running += gate.claim()
    assert len(running) == 2
    for job in running:
        gate.complete(gate.perform(job))
    for command in commands:
        gate.work_until(command, "succeeded")
    assert len(crm.writes) == 6


def test_an_agent_can_be_made_to_name_a_run(gate):
    gate.file["agents"]["support-bot"]["requires_run"] = True
    gate.apply()
    assert (gate.post().json()["code"], gate.post(run="errand").status_code) == ("run_required", 201)


def test_cancelling_a_run_accounts_for_everything_in_it(make_crm, make_gate):
    gate = make_gate(crm := make_crm(deduplicates=False, lookup=False))
    start(gate, "parent")
    start(gate, "child", parent="parent")
    done = gate.work_until(gate.propose(run="parent"), "succeeded")
    crm.fail_next("lose_answer")
    unknown = gate.work_until(gate.propose(run="child"), "unknown")
    waiting = gate.awaiting(run="child")
    in_flight = gate.propose(run="child")
    (job,) = gate.claim()
    queued = gate.propose(run="parent")

    assert gate.request("POST", "/runs/parent/cancel", by="fay").status_code == 404
    account = gate.request("POST", "/runs/parent/cancel", by="omar").json()
    assert [account[heading] for heading in ("stopped", "completed", "may_still_happen", "needs_reconciling")] == [
        [waiting["id"], queued["id"]],
        [done["id"]],
        [in_flight["id"]],
        [unknown["id"]],
    ]
    assert (gate.propose(run="child")["code"], gate.claim(), read(gate, "child")["state"]) == (
        "run_cancelled",
        [],
        "cancelled",
    )
    gate.complete(gate.perform(job))
    assert (gate.state(in_flight), gate.get(in_flight)["late"], gate.get(done)["late"]) == ("succeeded", True, False)


def test_a_cancelled_command_that_was_not_sent_is_not_retried(gate, crm):
    crm.fail_next("status", status=429)
    command = gate.propose()
    (job,) = gate.claim()
    assert "may still happen" in gate.act("cancel", command, "support-bot").json()["detail"]
    gate.complete(gate.perform(job))
    assert (gate.state(command), crm.effects) == ("cancelled", [])


def test_the_cost_report(gate, crm):
    crm.fail_next("status", status=429)
    gate.work_until(gate.propose(run="errand"), "succeeded")
    gate.work_until(gate.propose(GET, run="errand"), "succeeded")
    gate.act("reject", gate.awaiting(run="errand"))
    run = read(gate, "errand")
    assert (
        run["cost"].pop("seconds_waiting_for_people") == read(gate, "errand")["cost"]["seconds_waiting_for_people"] > 0
    )
    assert run["cost"] == {"tool_calls": 3, "tokens": 0, "attempts": 3, "retries": 1, "retrievals": 1}
    assert run["outcomes"] == {"succeeded": 2, "rejected": 1}


def test_a_read_taints_its_run_for_what_is_proposed_afterwards(gate):
    gate.apply(
        policy=[*gate.file["policy"], {"name": "wary", "actions": [NOTE], "when": "run.tainted", "then": "review"}]
    )
    read_first = gate.propose(GET, run="errand")
    (job,) = gate.claim()
    before = gate.propose(run="errand")
    gate.complete(gate.perform(job))
    start(gate, "child", parent="errand")
    assert [gate.propose(run=run)["state"] for run in ("errand", "child", "other")] == ["awaiting_approval"] * 2 + [
        "authorized"
    ]
    gate.work()
    assert [gate.state(command) for command in (read_first, before)] == ["succeeded"] * 2
