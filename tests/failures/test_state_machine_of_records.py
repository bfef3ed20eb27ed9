"""Any order of events keeps the promises about records, jobs and corrections, held against the provider's own log.

The shop holds each write until the machine lets it answer, so writes really are in flight while other things happen.
"""

import math
import queue
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import combinations

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from agentgate.dispatch.backoff import MAX_READ_TRIES
from approvals.review.expiring import expire_due
from connectors.contract import Accepted
from ledger import budgets, outbox, turns
from ledger.journal import GATEWAY
from ledger.models import BudgetAccount, Command, Event, Reservation, payloads
from ledger.states import OPEN, TERMINAL
from tests.support.shop import CANCEL, CREDIT, NOTE, PAY_OUT, REFUND, Shop, shop_file

pytestmark = pytest.mark.slow

SEED, CAP, LIMIT = 20261225, 100, 340
LONGEST_WRITE = 5  # minutes, which is within the settling time; only a job that the gate knows of takes longer
AGENTS = "support-bot", "night-bot"
FAULTS = {
    None: None,
    "lose_answer": "lose_answer",
    "lose_request": (503, {}),
    "busy": (429, {}),
    "retry_after": (429, {}, {"Retry-After": "90"}),
    "refuse": (422, {}),
    "differ": None,
}

pick = st.integers(0, 99)
faults = st.sampled_from([None, None, None, *FAULTS])
proposals = st.fixed_dictionaries(
    {
        "action": st.sampled_from([PAY_OUT, PAY_OUT, REFUND, REFUND, CREDIT, NOTE, CANCEL]),
        "order": st.sampled_from("7778"),
        "amount": st.sampled_from([55, 60, 45, 30, 20, 10]),
        "by": st.sampled_from([AGENTS[0], *AGENTS]),
        "run": st.sampled_from([None, "errand", "errand", "checked"]),
        "follows": st.sampled_from([False, False, True]),
    }
)


def event(**strategies):
    """A rule, after which the workers may get on: Hypothesis leaves some rules out of each history."""

    def decorate(happen):
        def step(self, *args, then_work=(), **drawn):
            happen(self, *args, **drawn)
            self.work(then_work)

        step.__name__ = happen.__name__
        return rule(then_work=st.lists(faults, max_size=3), **strategies)(step)

    return decorate


@dataclass
class Held:
    """A write that has reached the shop."""

    key: str
    order: str
    answer_now: threading.Event = field(default_factory=threading.Event)
    fault: str | None = None


class SlowShop(Shop):
    """`met` has each write that arrived, with another that the shop was still working on for the same order."""

    def __init__(self):
        super().__init__()
        self.arrivals, self.held, self.met, self.altered = None, [], [], set()
        for order in "78":
            self.orders[order]["total"] = CAP

    def working_on(self):
        writes = {held.key: held.order for held in self.held if held.key not in self.answers}
        return writes | {key: job["order"] for key, job in self.jobs.items() if job["status"] == "running"}

    def respond(self, request):
        if request.method == "GET":
            return super().respond(request)
        held = Held(request.headers["Idempotency-Key"], request.path.split("/")[2])
        self.met += [(held.key, key) for key, order in self.working_on().items() if order == held.order]
        self.held.append(held)
        self.arrivals.put(held)
        held.answer_now.wait()
        if held.fault == "differ" and request.method == "PUT" and held.key not in self.answers:
            self.altered.add(held.key)
        self.faults = [FAULTS[held.fault]]
        return super().respond(request)

    def write(self, verb, order, body, key):
        return super().write(verb, order, {"credit": -1} if key in self.altered else body, key)

    def __exit__(self, *error):
        for held in self.held:
            held.answer_now.set()
        super().__exit__(*error)


def tenant_file(shop, replays, watches, decides, cancels_alone):
    every = {"idempotency": {"window": "24h"}} if replays else {}
    failed, paid = 'answer.status == "failed"', 'answer.status == "paid"'
    money = every | {"follow_up": {"path": "/refunds/{receipt}", "failed": failed, "done": paid, "within": "14d"}}
    inspect = {"path": "/orders/{resource}"} | ({"watch": ["total"]} if watches else {})
    file = shop_file(
        shop,
        refund=money | {"inspect": inspect, "when_moved": "decide" if decides else "review"},
        payout=money,
        credit=every | {"confirm": "answer.credit == arguments.credit"},
        note=every,
        cancel=every | {"one_at_a_time": cancels_alone},
    )
    file["connections"]["shop"] |= {"settle": "630s", "pause_after": 1000}
    file["connections"]["shop"]["actions"]["order.cancel"]["job"]["within"] = "630s"
    file["policy"][0]["expires"] = "30d"
    file["policy"].append({"name": "checked", "actions": ["*"], "when": "run.name == 'checked'", "then": "review"})
    budget = {"name": "money", "actions": [REFUND, PAY_OUT], "per": "tenant", "window": "365d", "limit": LIMIT}
    return file | {"budgets": [budget | {"sum": "arguments.amount"}], "runs": {"concurrency": 1}}


class Histories(RuleBasedStateMachine):
    """Rules have no preconditions, so what is drawn does not depend on what has happened."""

    def __init__(self, make_gate, clock, reached):
        super().__init__()
        self.make_gate, self.clock, self.reached, self.resources = make_gate, clock, reached, ExitStack()
        self.minutes, self.sound = 0, False
        self.commands, self.reports, self.in_flight, self.paused = {}, [], [], set()
        self.ended, self.sent_at, self.known_jobs, self.cancelled, self.last = {}, {}, set(), set(), {}

    @initialize(choices=st.tuples(*[st.booleans()] * 4), first=st.lists(proposals, min_size=5, max_size=8))
    def start(self, choices, first):
        self.threads = self.resources.enter_context(ThreadPoolExecutor(64))
        self.shop = self.resources.enter_context(SlowShop())
        self.gate = self.make_gate(tenant_file(self.shop, *choices))
        self.exclusive = {REFUND, PAY_OUT, CREDIT, *([CANCEL] if choices[-1] else [])}
        self.propose(first)

    def teardown(self):
        with self.resources:
            if self.sound:
                self.every_ready_command_is_sent_in_the_end()

    def check_invariants(self, *args):
        """A history that has already failed is not run to its end."""
        self.sound = False
        super().check_invariants(*args)
        self.sound = bool(self.commands)

    def having(self, *states):
        return [key for key, command in self.commands.items() if command.state in states]

    def act(self, verb, key, *statuses, **body):
        response = self.gate.act(verb, key, "omar", **body)
        assert response.status_code in (200, *statuses), response.content

    # Agents and people

    @event(batch=st.lists(proposals, min_size=1, max_size=3))
    def propose(self, batch):
        for each in batch:
            action, order, amount, by = each["action"], each["order"], each["amount"], each["by"]
            number = len(self.commands) + len(self.last)  # so that only some are twins
            arguments = {
                REFUND: {"amount": amount - number % 5},
                PAY_OUT: {"amount": amount - number % 5, "order": order},
                CREDIT: {"credit": amount + number},
                NOTE: {"text": f"{amount + number}"},
                CANCEL: {},
            }[action]
            after = [self.last[by]] if each["follows"] and by in self.last else []
            resource = None if action == PAY_OUT else order
            proposed = self.gate.propose(action, arguments, resource=resource, by=by, run=each["run"], after=after)
            self.last[by] = proposed["id"]
            self.load()

    @event(number=pick, verb=st.sampled_from(["approve", "approve", "approve", "reject"]))
    def review(self, number, verb):
        for key in one_of(self.having("awaiting_approval"), number):
            self.act(verb, key, 409)

    @event(number=pick)
    def cancel(self, number):
        for key in one_of(self.having("proposed", "authorized", "executing"), number):
            self.act("cancel", key)
            self.cancelled.add(key)

    @event(agent=st.sampled_from([*AGENTS, None]))
    def pause_or_resume(self, agent):
        self.paused ^= {agent}
        path, subject = "/pause" if agent in self.paused else "/resume", {"agent": agent} if agent else {}
        assert self.gate.request("POST", path, {"reason": "x", **subject}, by="omar").status_code == 200

    @event(number=pick)
    def reconcile_truthfully(self, number):
        for key in one_of(self.having("unknown"), number):
            if key not in self.shop.working_on():
                verdict = {"outcome": "succeeded", "receipt": key} if key in self.effects else {"outcome": "failed"}
                self.act("reconcile", key, 409, note="seen", **verdict)

    @event(number=pick, state=st.sampled_from(["succeeded", "failed"]))
    def correct_rightly_or_not(self, number, state):
        for key in one_of(self.having(state) or self.having("succeeded"), number):
            outcome = "failed" if self.commands[key].outcome == "succeeded" else "succeeded"
            self.act("correct", key, outcome=outcome, note="seen")
            assert self.gate.get(key)["outcome"] == outcome

    @event(prefix=st.sampled_from(["order/", "sale/"]))
    def rename_the_records(self, prefix):
        for action in self.gate.file["connections"]["shop"]["actions"].values():
            if "{resource}" in action["request"]["path"]:
                action["record"] = f'"{prefix}" + resource'
        self.gate.apply()

    # Workers

    @event(limit=st.sampled_from([100, 100, 1, 2]), one_dies=st.sampled_from([False, False, False, True]))
    def claim(self, limit=100, one_dies=False):
        """Reads are made at once, and reported later. Writes stay with the shop."""
        for job in self.gate.claim(limit)[one_dies:]:
            self.shop.arrivals = news = queue.SimpleQueue()
            call = self.threads.submit(self.gate.perform, job)
            call.add_done_callback(news.put)
            if isinstance(held := news.get(), Held):
                self.in_flight.append((held, call, self.minutes))
                self.sent_at.setdefault(held.key, self.minutes)
            else:
                self.reports.append(call.result())

    @event(number=pick)
    def report(self, number=0):
        for report in one_of(self.reports, number):
            self.reports = [other for other in self.reports if other is not report]
            self.gate.complete(report)
            if report.job.kind == "send" and isinstance(report.outcome, Accepted):
                self.known_jobs.add(str(report.job.command_id))

    def work(self, rounds):
        for fault in rounds:
            while self.in_flight:
                self.answer(0, fault)
            while self.reports:
                self.report()
            self.claim()

    # The shop, and time

    @event(number=pick, fault=faults)
    def answer(self, number, fault):
        for flight in one_of(self.in_flight, number):
            self.let_answer(flight, fault)

    def let_answer(self, flight, fault=None):
        held, call, _ = flight
        self.in_flight.remove(flight)
        held.fault = fault
        held.answer_now.set()
        self.reports.append(call.result())
        self.shop.held.remove(held)

    @event(number=pick, status=st.sampled_from(["done", "failed"]))
    def a_job_ends(self, number, status):
        for key in one_of(self.running_jobs, number):
            self.shop.end_job(key, status)
            self.time_passes(2)

    @event(number=pick)
    def a_refund_fails_after_all(self, number):
        for key in one_of([key for key, each in self.shop.refunds.items() if each["status"] == "pending"], number):
            self.shop.refunds[key]["status"] = "failed"
            self.time_passes(2)

    @event(minutes=st.sampled_from([2, 2, 1, 12]))
    def time_passes(self, minutes):
        """Two minutes end a lease; twelve end the settling time, and make a job overdue."""
        self.minutes += minutes
        for flight in [flight for flight in self.in_flight if self.minutes - flight[-1] > LONGEST_WRITE]:
            self.let_answer(flight)
        for key in self.running_jobs:
            if key not in self.known_jobs and self.minutes - self.sent_at[key] > LONGEST_WRITE:
                self.shop.end_job(key, "done")
        self.clock.advance(self.gate, minutes=minutes)
        expire_due()
        self.claim()

    @property
    def running_jobs(self):
        return [key for key, job in self.shop.jobs.items() if job["status"] == "running"]

    @property
    def effects(self):
        return {key: (order, body) for _, order, body, key in self.shop.effects}

    # What must hold

    def load(self):
        with self.gate.scope():
            self.commands = {str(command.id): command for command in Command.objects.order_by("id")}
            payloads.load(self.commands.values())

    @invariant()
    def the_promises_hold(self):
        self.load()
        self.no_write_overlaps_one_that_takes_turns()
        self.the_cap_is_never_passed()
        self.an_agents_writes_keep_their_order()
        self.the_ledger_tells_the_truth()
        self.corrections_and_budgets_balance()

    def take_turns(self, *keys):
        return len(set(keys)) > 1 and any(self.commands[key].action in self.exclusive for key in keys)

    def no_write_overlaps_one_that_takes_turns(self):
        assert not [pair for pair in self.shop.met if self.take_turns(*pair)], "two writes were in flight together"
        self.reached["overlap of writes that take no turns"] += any(one != other for one, other in self.shop.met)

    def the_cap_is_never_passed(self):
        assert all(order["refunded"] <= CAP for order in self.shop.orders.values()), "the cap was passed"

    def an_agents_writes_keep_their_order(self):
        """Those that could only have waited for the same things."""
        done = [(self.commands[key], order) for key, (order, _) in self.effects.items()]
        plain = [(command, order) for command, order in done if not (command.after or command.reviewers)]
        for (one, order), (other, same) in combinations(plain, 2):
            alike = (order, one.principal_id, one.run_id) == (same, other.principal_id, other.run_id)
            if alike and self.take_turns(str(one.id), str(other.id)):
                assert (one.origin_id or one.id) < (other.origin_id or other.id), "a write was overtaken"

    def the_ledger_tells_the_truth(self):
        effects, writes = self.effects, Counter(write.headers["Idempotency-Key"] for write in self.shop.writes)
        for key, command in self.commands.items():
            self.reached.update([command.code, *(["decided again"] if command.redecisions else [])])
            assert writes[key] <= command.attempt_count
            if command.state in TERMINAL or key in self.ended:
                assert command.state == self.ended.setdefault(key, command.state)
            if command.state not in ("executing", "unknown"):
                assert (key in effects) == (command.state == "succeeded")
                assert key not in self.shop.working_on()
            if command.state == "succeeded" and key in self.shop.altered:
                assert command.code == "reconciled"
            for earlier in map(self.latest, command.after if writes[key] else ()):
                assert earlier.state == "succeeded" or earlier.corrected_to

    def latest(self, command_id):
        command = self.commands[str(command_id)]
        return self.latest(command.successor_id) if command.successor_id else command

    def corrections_and_budgets_balance(self):
        with self.gate.scope():
            corrections = list(Event.objects.filter(kind="command.corrected").order_by("sequence"))
            reservations = list(Reservation.objects.all())
            used = sum(account.used for account in BudgetAccount.objects.all())
        outcomes = {key: command.state for key, command in self.commands.items()}
        drawing, forced = set(self.having("authorized", "executing", "unknown", "succeeded")), set()
        for event in corrections:
            key, outcome = str(event.command_id), event.data["outcome"]
            outcomes[key] = outcome
            self.reached[f"corrected to {outcome} by {event.actor}"] += 1
            if outcome == "succeeded":
                drawing.add(key), forced.add(key)
            elif event.actor == GATEWAY:
                assert self.shop.refunds[key]["status"] == "failed"
                drawing.discard(key)
        assert outcomes == {key: command.outcome for key, command in self.commands.items()}
        owed = {key: amount for key in drawing if (amount := self.commands[key].payloads.arguments.get("amount"))}
        held = {str(each.command_id): each.amount for each in reservations if each.state != "released"}
        assert held == owed, "the budget does not balance"
        assert used == sum(each.amount for each in reservations if each.counted)
        assert all(each.counted for each in reservations if each.state != "released")
        assert sum(amount for key, amount in owed.items() if key not in forced) <= LIMIT

    def every_ready_command_is_sent_in_the_end(self):
        """The faults stop, the pauses end, and people do what is asked of them."""
        for agent in list(self.paused):
            self.pause_or_resume(agent)
        idle = 0
        while self.having(*OPEN):
            before = [(command.state, command.generation) for command in self.commands.values()]
            for key in self.running_jobs:
                self.shop.end_job(key, "done")
            for key in self.having("awaiting_approval"):
                self.act("approve", key, 409)
            for number in range(len(self.having("unknown"))):
                self.reconcile_truthfully(number)
            if idle:
                self.time_passes(120)
            self.work([None, None])
            self.the_promises_hold()
            idle = idle + 1 if before == [(each.state, each.generation) for each in self.commands.values()] else 0
            assert idle < 3, "a ready command is never sent"
        self.a_refund_fails_after_all(0)
        self.work([None])
        self.time_passes(7 * 60)
        self.work([None, None])
        self.the_promises_hold()
        for key, command in self.commands.items():
            assert self.shop.reads(f"/refunds/{key}") or not (key in self.shop.refunds and command.receipt)
            assert command.attempt_count or self.is_excused(command), f"a ready command ended as {command.code}"
            if self.shop.refunds.get(key, {}).get("status") == "failed":
                assert command.corrected_to

    def is_excused(self, command):
        if command.code == "prerequisite_failed":
            return any(each.state != "succeeded" or each.corrected_to for each in map(self.latest, command.after))
        if command.code == "inspection_failed":  # each read outlasted its lease
            return command.generation >= MAX_READ_TRIES
        refused = command.code in ("policy_denied", "budget_exhausted", "rejected")
        return refused or command.successor_id or str(command.id) in self.cancelled


def one_of(things, number):
    """Or none."""
    return [things[number % len(things)]] if things else []


@pytest.fixture
def explore(make_gate, clock, monkeypatch):
    """Runs histories, and counts what they reached."""
    enqueue = outbox.enqueue

    def between_minutes(*args, delay=0, **more):
        """The machine's time passes in whole minutes, so the real seconds that a history takes make nothing due."""
        return enqueue(*args, delay=delay and max(math.ceil((delay - 30) / 60), 0) * 60 + 30, **more)

    monkeypatch.setattr(outbox, "enqueue", between_minutes)

    def run(examples, steps, start=SEED):
        reached = Counter()
        options = settings(
            max_examples=examples,
            stateful_step_count=steps,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(seed(start)(lambda: Histories(make_gate, clock, reached)), settings=options)
        return +reached

    return run


def test_every_history_keeps_the_promises_about_records(explore):
    reached = explore(examples=30, steps=25)
    assert {"waiting_for_turn", "outcome_unknown", "job_done", "corrected to failed by omar"} <= reached.keys()


def never_waits(lines, command):
    return False


def never_reads_again(lines, command, moment):
    return False


def keeps_its_place(lines, command, cause):
    lines.join(command, [])


def ignores_seniors(lines, command, passed, join=turns.Lines.join):
    return join(lines, command, [])


@pytest.mark.parametrize(
    ("owner", "safeguard", "mutant", "complaint"),
    [
        (turns.Lines, "_has_rivals", never_waits, "in flight together"),
        (turns.Lines, "written_since", never_reads_again, "cap was passed"),
        (turns.Lines, "stand_aside", keeps_its_place, "never sent"),
        (turns.Lines, "join", ignores_seniors, "overtaken"),
        (budgets, "release_settled", lambda journal, command: None, "does not balance"),
    ],
    ids=["turns", "reading again", "standing aside", "seniority", "the provider's word"],
)
def test_each_check_fails_without_its_safeguard(explore, monkeypatch, owner, safeguard, mutant, complaint):
    monkeypatch.setattr(owner, safeguard, mutant)
    with pytest.raises(AssertionError, match=complaint):
        explore(examples=200, steps=10)  # it stops at the first failure
