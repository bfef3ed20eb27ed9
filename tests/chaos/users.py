"""One tenant's agents and people: what any kind of work has them do. Each records what it asked and was told."""

import json
import random
import time
from collections import Counter
from concurrent.futures import wait

from django.db import InterfaceError, OperationalError, connection

from approvals.tenant_file import apply_text
from ledger.journal import COMMAND_LINE, journal_for
from ledger.security import tokens
from ledger.tenants.scope import find_tenant
from tests.chaos.api import Api
from tests.chaos.history import Acknowledgement, Approval, History, PlanAcknowledgement, RunTerms, Vote
from tests.chaos.providers import Provider
from tests.chaos.tenant import AGENTS, EVERYONE, LOCAL, OPERATOR, duration, tenant_file
from tests.chaos.work.callers import Deployments


class Users:
    neighbour = None  # the other tenant's

    def __init__(self, slug, provider_names, terms, seed, webs, crew):
        windows = {name: kind.window for name, kind in terms.providers.items()} | {LOCAL: None}
        unconditional = {name for name, kind in terms.providers.items() if not kind.conditional}
        self.history = History(terms.lease, terms.settle, windows, unconditional, terms.budget_limit)
        self.slug, self.terms, self.seed, self.crew = slug, terms, seed, crew
        self.api = Api(webs, self.history, crew)
        self.providers = {name: Provider(name, terms, seed, self.history) for name in provider_names}
        self.deployments = Deployments(self.history)
        self.latest = {}  # each agent's last note
        self.current_run = "run-0"

    def set_up(self):
        self.apply()
        self.api.tokens |= {name: self.issue_token(name) for name in EVERYONE}

    def chance(self, *about):
        return random.Random(f"{self.seed} {about}")

    def any_agent(self, chance):
        return chance.choices(list(AGENTS), list(AGENTS.values()))[0]

    def any_provider(self, chance):
        return chance.choice(list(self.providers))

    def provider_of(self, command):
        return self.providers.get(command["action"].partition(".")[0], self.deployments)

    def propose(self, agent, key, body):
        if command := self.api.call(agent, "POST", "/commands", body, **{"Idempotency-Key": key}):
            self._acknowledge(key, body, command)
        return command

    def propose_batch(self, agent, bodies):
        """By key. Those that meet trouble are sent again."""
        while bodies:
            batch = {"commands": [{"key": key, **body} for key, body in bodies.items()]}
            results = self.api.call(agent, "POST", "/commands/batch", batch)["results"]
            for key, result in zip(list(bodies), results, strict=True):
                if result["status"] < 500:
                    self._acknowledge(key, bodies.pop(key), result["body"])
            self.crew.rest(0.1 if bodies else 0)

    def _acknowledge(self, key, body, command):
        asked = body["action"], body.get("resource", ""), body["arguments"]
        self.history.acknowledgements.append(Acknowledgement(key, command["id"], *asked))

    def start_run(self, agent, name, limit, parent=None):
        body = {"name": name, "limits": {"tool_calls": limit}} | ({"parent": parent["name"]} if parent else {})
        run = self.api.call(agent, "POST", "/runs", body)
        self.history.run_terms[run["id"]] = RunTerms(limit, parent and parent["id"])
        return run

    def propose_plan(self, agent, key, order, steps, **more):
        body = {"title": key, "order": order, "steps": steps, **more}
        plan = self.api.call(agent, "POST", "/plans", body, **{"Idempotency-Key": key})
        self.history.plan_acknowledgements.append(PlanAcknowledgement(plan["id"], order, steps))
        return plan

    def approve(self, person, command, grant=None):
        self.history.approvals.append(Approval(person, command["digest"], time.time(), grant=grant))
        if not grant:
            return self.vote(person, command, "approve")
        terms = {"for": duration(grant.seconds), "uses": grant.uses, "ceiling": {"amount": grant.ceiling}}
        return self.vote(person, command, "approve", grant=terms)

    def vote(self, person, command, verb, **more):
        since, body = time.time(), {"digest": command["digest"], **more}
        if answer := self.api.call(person, "POST", f"/commands/{command['id']}/{verb}", body):
            self.history.votes.append(Vote(person, command["id"], since, time.time()))
        return answer

    def approve_plan(self, person, plan, without=()):
        self.history.approvals.append(Approval(person, plan["digest"], time.time(), without))
        body = {"digest": plan["digest"], "without": without}
        return self.api.call(person, "POST", f"/plans/{plan['id']}/approve", body)

    def watch(self, query, deeds_for, leases_between=0.25):
        """For ever. Once a lease for each listed command or plan, it does all `deeds_for(command, look)` at once."""
        looks, due = Counter(), {}
        while True:
            page = self.api.call(OPERATOR, "GET", f"/commands?{query}&limit=200")["results"]
            deeds = []
            for name, command in {command["plan"] or command["id"]: command for command in page}.items():
                if time.monotonic() > due.get(name, 0):
                    deeds += deeds_for(command, looks[name])
                    looks[name], due[name] = looks[name] + 1, time.monotonic() + self.terms.lease
            wait([self.crew.submit(self.crew.people, *deed) for deed in deeds])
            self.crew.rest(self.terms.lease * leases_between)

    # What `agentgate apply` and `agentgate token` do, which the API does not offer

    def apply(self, revoked=None):
        urls = {name: provider.url for name, provider in self.providers.items()}
        self._insist(lambda: apply_text(json.dumps(tenant_file(self.slug, self.terms, urls, revoked))))

    def issue_token(self, name):
        def issue():
            with journal_for(find_tenant(self.slug).id) as journal:
                return tokens.issue(journal, journal.authority.member_named(name), COMMAND_LINE)

        return self._insist(issue)

    def _insist(self, step):
        while True:
            try:
                return step()
            except (OperationalError, InterfaceError):
                self.crew.rest(0.1)
            finally:
                connection.close()
