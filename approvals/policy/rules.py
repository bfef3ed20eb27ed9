"""A tenant's rules and budgets, compiled, and what they say of a command. Pure: no database, no clock."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from django.conf import settings

from approvals.policy.requirements import Requirement, reviewers_in
from approvals.provenance import variables
from connectors import cel
from connectors.coding_agent import shell
from connectors.durations import seconds
from ledger.encoding.canonical import MAX_INTEGER
from ledger.tenants.actions import matches
from ledger.tenants.authority import Authority

INPUTS = (
    "action",
    "effect",
    "resource",
    "arguments",
    "before",
    "facts",
    "now",
    "agent",
    "run",
    "shell",
    *variables.NAMES,
)
Inputs = Mapping[str, Any]


class Expression(cel.Expression):
    def value(self, inputs: Inputs) -> Any:
        """By itself, with the whole limit to spend. None if it cannot be evaluated."""
        with suppress(cel.TooCostly):
            return cel.Evaluation(inputs, settings.AGENTGATE_MAX_RULE_COST).value(self)
        return None


compiled = lru_cache(maxsize=1024)(Expression)  # for those of actions


class Undecidable(Exception):
    """Its text says why, and follows "Denied, because"."""

    def __init__(self, clause: "Clause", why: str) -> None:
        super().__init__(why)
        self.clause = clause


PLAN_COST_FACTOR = 5  # times the limit for one command: some seconds, all spent in one transaction
_plan_cost = ContextVar[int | None]("plan_cost", default=None)


@contextmanager
def sharing_a_plans_limit() -> Iterator[None]:
    """All the hearings within it count against one more limit."""
    token = _plan_cost.set(0)
    try:
        yield
    finally:
        _plan_cost.reset(token)


class Hearing:
    """Evaluates clauses for one command. They share the limit, so that many rules cannot cost more than one."""

    def __init__(self, inputs: Inputs) -> None:
        self._evaluation = cel.Evaluation(
            variables.WithProvenance(inputs, **shell.input_for(inputs)), settings.AGENTGATE_MAX_RULE_COST
        )
        self._costs: Counter[Clause] = Counter()

    def applies(self, clause: "Clause") -> bool | None:
        """None if its condition fails or is not a boolean."""
        if not matches(self._evaluation.inputs["action"], clause.actions):
            return False
        answer = self.value(clause, clause.when) if clause.when else True
        return answer if isinstance(answer, bool) else None

    def value(self, clause: "Clause", expression: Expression) -> Any:
        if expression.problem:  # an earlier runtime took it
            raise Undecidable(clause, f"{clause} cannot be compiled: {expression.problem}")
        plan_cost, plan_limit = _plan_cost.get(), PLAN_COST_FACTOR * self._evaluation.limit
        if plan_cost is not None and plan_cost > plan_limit:
            raise Undecidable(clause, f"its plan's steps together cost more to decide than the limit of {plan_limit}")
        before = self._evaluation.cost
        try:
            try:
                return self._evaluation.value(expression)
            finally:
                self._costs[clause] += (cost := self._evaluation.cost - before)
                if plan_cost is not None:
                    _plan_cost.set(plan_cost + min(cost, self._evaluation.limit))
        except cel.TooCostly:
            [(costliest, _)] = self._costs.most_common(1)
            why = f"{costliest} costs too much for these arguments: the limit is {self._evaluation.limit}"
            raise Undecidable(costliest, f"{why} (AGENTGATE_MAX_RULE_COST)") from None


class Clause:
    """What rules and budgets share."""

    def __init__(self, entry: Mapping[str, Any], document: Mapping[str, Any]) -> None:
        self.name: str = entry["name"]
        self.actions: list[str] = entry.get("actions", ["*"])
        self.then: str = entry.get("then", "deny")
        self.when = Expression(entry["when"]) if "when" in entry else None
        self.requirement = Requirement.of(entry, reviewers_in(document))

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()} {self.name}"

    @property
    def expressions(self) -> list[Expression | None]:
        return [self.when]

    def needs_read(self, action: str) -> bool:
        """Whether it looks at what is read for this action."""
        reading = any(each.reads & {"before", "facts"} for each in self.expressions if each)
        return reading and matches(action, self.actions)


class Rule(Clause):
    def __init__(self, entry: Mapping[str, Any], document: Mapping[str, Any]) -> None:
        super().__init__(entry, document)
        self.expires = seconds(entry["expires"]) if "expires" in entry else None


class Budget(Clause):
    def __init__(self, entry: Mapping[str, Any], document: Mapping[str, Any]) -> None:
        super().__init__(entry, document)
        self.per: str = entry.get("per", "tenant")  # or agent, run, resource, key; `key` also subdivides the others
        self.key = Expression(entry["key"]) if "key" in entry else None
        self.sum = Expression(entry["sum"]) if "sum" in entry else None
        self.window_text: str = entry["window"]
        self.window = seconds(entry["window"])
        self.limit: int = entry["limit"]

    @property
    def expressions(self) -> list[Expression | None]:
        return [self.when, self.key, self.sum]

    def measure(self, hearing: Hearing) -> "Measure | None":
        applies = hearing.applies(self)
        if applies is None:
            raise Undecidable(self, f"the condition of {self} gave no true or false")
        if not applies:
            return None
        amount = hearing.value(self, self.sum) if self.sum else 1
        if not (type(amount) is int and 0 <= amount <= MAX_INTEGER):
            raise Undecidable(self, f"its amount for {self} is not a whole number of zero or more")
        key = hearing.value(self, self.key) if self.key else ""
        if not isinstance(key, str | int):
            raise Undecidable(self, f"its key for {self} is not a string or a whole number")
        return Measure(self, amount, str(key))


class Measure(NamedTuple):
    budget: Budget
    amount: int
    key: str


@dataclass(frozen=True)
class Verdict:
    outcome: str  # allow, review or deny
    code: str
    reason: str
    matched: tuple[dict[str, str], ...] = ()
    requirements: tuple[Requirement, ...] = ()
    expires: float | None = None


class Policy:
    def __init__(self, document: Mapping[str, Any]) -> None:
        self.rules = [Rule(entry, document) for entry in enforced(document)]
        self.observed = [Rule(entry, document) for entry in document.get("policy", ()) if entry.get("observe")]
        self.budgets = [Budget(entry, document) for entry in document.get("budgets", ())]
        self.reviewers = reviewers_in(document)
        self.self_approval: bool = document.get("self_approval", False)

    def could_permit(self, action: str) -> bool:
        return any(rule.then != "deny" and matches(action, rule.actions) for rule in self.rules)

    def undecidable_unread(self, inputs: Inputs) -> list[Clause]:
        """The rules and budgets that need the target or the facts. None if another rule denies whatever those are."""
        needing = [clause for clause in (*self.rules, *self.budgets) if clause.needs_read(inputs["action"])]
        try:
            said = _said([rule for rule in self.rules if rule not in needing], inputs)
        except Undecidable:
            return []
        return [] if any(then in ("deny", "error") for _, then in said) else needing

    def measure(self, inputs: Inputs) -> list[Measure]:
        """What the command asks of each budget that applies. Raises Undecidable."""
        if not any(matches(inputs["action"], budget.actions) for budget in self.budgets):
            return []
        hearing = Hearing(inputs)
        return [measure for budget in self.budgets if (measure := budget.measure(hearing))]

    def evaluate(self, inputs: Inputs) -> Verdict:
        """Every matching rule counts, and the strictest wins."""
        try:
            said = _said(self.rules, inputs)
        except Undecidable as why:
            return Verdict(
                "deny", "policy_error", f"Denied, because {why}", ({"name": why.clause.name, "then": "error"},)
            )
        matched = tuple({"name": rule.name, "then": then} for rule, then in said)

        def saying(word: str) -> list[Rule]:
            return [rule for rule, then in said if then == word]

        if denying := saying("deny"):
            return Verdict("deny", "policy_denied", f"Denied by {_names(denying)}", matched)
        if broken := saying("error"):
            reason = f"Denied, because the condition of {_names(broken)} gave no true or false for these arguments"
            return Verdict("deny", "policy_error", reason, matched)
        if not said:
            return Verdict("deny", "no_matching_rule", "Denied, because no rule permits it")
        deciding = saying("review") or saying("allow")
        expires = min((rule.expires for rule in deciding if rule.expires), default=None)
        if saying("review"):
            requirements = tuple(rule.requirement for rule in deciding)
            return Verdict(
                "review", "review_required", f"Sent to review by {_names(deciding)}", matched, requirements, expires
            )
        return Verdict("allow", "allowed", f"Allowed by {_names(deciding)}", matched, (), expires)


def enforced(document: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The rules of a tenant file that decide, as they are written."""
    return [entry for entry in document.get("policy", ()) if not entry.get("observe")]


def _said(rules: Iterable[Rule], inputs: Inputs) -> list[tuple[Rule, str]]:
    """Each rule that matches with its `then`, and each whose condition fails with "error"."""
    hearing = Hearing(inputs)
    return [
        (rule, rule.then if applies else "error") for rule in rules if (applies := hearing.applies(rule)) is not False
    ]


def _names(rules: Iterable[Rule]) -> str:
    return " and ".join(map(str, rules))


@lru_cache(maxsize=256)
def policy_of(authority: Authority) -> Policy:
    return Policy(authority.document)
