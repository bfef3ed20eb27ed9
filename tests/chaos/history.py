"""What a run leaves of one tenant, as plain data from three witnesses: the ledger, the providers and the clients.

Times are seconds since the epoch, by the one clock that all three share.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Event(NamedTuple):
    kind: str
    at: float
    data: dict
    actor: str = ""


@dataclass(slots=True)
class Attempt:
    number: int
    started_at: float
    lease_ends_at: float
    finished_at: float | None
    outcome: str
    late_outcome: str = ""


@dataclass(slots=True)
class Command:
    id: str
    key: str | None
    agent: str  # or the person who asked for a revert
    action: str
    state: str
    code: str
    digest: str
    envelope: bytes | None
    receipt: str = ""
    corrected_to: str = ""
    run: str | None = None
    origin: str | None = None  # the first of its chain, if it is a successor
    predecessor: str | None = None
    is_twin: bool = False
    plan: str | None = None
    step: int | None = None
    reverts: str | None = None
    grant: str | None = None  # the one that covered it
    after: list[str] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    @property
    def provider(self):
        return self.action.partition(".")[0]

    @property
    def verb(self):
        return self.action.partition(".")[2]

    @property
    def outcome(self):
        return self.corrected_to or self.state

    @property
    def frozen(self):
        return json.loads(self.envelope or "{}")

    @property
    def arguments(self):
        return self.frozen.get("arguments", {})

    @property
    def was_in_doubt(self):
        return any(attempt.outcome == "in_doubt" for attempt in self.attempts)

    def times_of(self, kind):
        return [event.at for event in self.events if event.kind == kind]


class Plan(NamedTuple):
    id: str
    order: str
    digest: str
    successor: str | None = None


@dataclass(slots=True)
class Reservation:
    command: str
    account: str
    amount: int
    state: str
    counted: bool


@dataclass(slots=True)
class Write:
    """A request that reached a provider, or the arguments as one claimant was handed them."""

    operation: str
    arrived_at: float
    answered_at: float | None = None
    status: int | None = None


@dataclass(slots=True)
class Effect:
    provider: str
    operation: str
    id: str
    verb: str
    resource: str
    arguments: dict
    revision: str | None  # the precondition that came with it
    at: float
    undone_by: dict | None = None  # the arguments that would put back what it changed


@dataclass(slots=True)
class Job:
    operation: str
    status: str = "running"  # then done or failed
    ended_at: float | None = None


class Acknowledgement(NamedTuple):
    """A proposal, and the id with which it was answered."""

    key: str
    command: str
    action: str
    resource: str
    arguments: dict


class PlanAcknowledgement(NamedTuple):
    plan: str
    order: str
    steps: list[dict]


class RunTerms(NamedTuple):
    limit: int  # on its tool calls
    parent: str | None = None


class GrantTerms(NamedTuple):
    seconds: float
    uses: int
    ceiling: int  # on the amount


class Approval(NamedTuple):
    """Of a command or a plan, as a person sent it, whether or not an answer came."""

    person: str
    digest: str
    at: float
    without: tuple[int, ...] = ()
    grant: GrantTerms | None = None


class Vote(NamedTuple):
    """An approval or a rejection that was accepted, at some moment of this time."""

    person: str
    command: str
    since: float
    until: float


class Period(NamedTuple):
    since: float
    until: float


NEVER = Period(0, 0)


class Bar(NamedTuple):
    """A time in which a pause, a cancellation or a revocation forbids claims."""

    why: str
    scope: str  # tenant, agent, provider, run, chain, approver or grant
    name: str
    since: float
    until: float = float("inf")


@dataclass
class History:
    lease: float
    settle: float
    windows: dict[str, float | None]  # for how long each provider deduplicates
    unconditional: set[str]  # the providers that take no precondition
    budget_limit: int
    # the ledger
    commands: list[Command] = field(default_factory=list)
    plans: list[Plan] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    accounts: dict[str, int] = field(default_factory=dict)  # what each says is used
    tool_calls: dict[str, int] = field(default_factory=dict)  # what each run says it has used
    audit_break: str | None = None
    # the providers
    writes: list[Write] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    fates: Counter = field(default_factory=Counter)  # what befell writes
    # the clients
    acknowledgements: list[Acknowledgement] = field(default_factory=list)
    plan_acknowledgements: list[PlanAcknowledgement] = field(default_factory=list)
    run_terms: dict[str, RunTerms] = field(default_factory=dict)  # of the runs that were started with a limit
    sightings: set[tuple[str, str]] = field(default_factory=set)  # each command and state that an answer showed
    approvals: list[Approval] = field(default_factory=list)
    votes: list[Vote] = field(default_factory=list)
    delegations: list[Period] = field(default_factory=list)  # as they were asked for
    reports: dict[str, str] = field(default_factory=dict)  # the outcome that a caller sent, by command
    bars: list[Bar] = field(default_factory=list)
    deeds: Counter = field(default_factory=Counter)


@dataclass
class Chronicle:
    """A whole run."""

    tenant: History
    neighbour: History
    scenes: dict[str, Period] = field(default_factory=dict)  # by safeguard
    storm: Period = NEVER
    faults: Counter = field(default_factory=Counter)
    mishaps: list[str] = field(default_factory=list)  # what went wrong with the run itself

    @property
    def histories(self):
        return self.tenant, self.neighbour
