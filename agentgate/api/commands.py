"""Proposing and reading commands."""

from typing import Any
from uuid import UUID, uuid4

from django.db.models import QuerySet
from rest_framework.request import Request
from rest_framework.response import Response

from agentgate.api import batched, serializers
from agentgate.api.base import Endpoint
from agentgate.serving import long_poll
from approvals import proposing
from approvals.access import permissions, twins
from approvals.commands.proposal import Proposal
from approvals.operations import cancelling
from approvals.review import renewing
from ledger.commands.corrections import with_outcome
from ledger.encoding import strict_json
from ledger.errors import Conflict, Invalid
from ledger.journal import journal_for
from ledger.models import Command
from ledger.states import State
from ledger.tenants.authority import Member
from ledger.tracing import valid_traceparent


def _id_of(what: str, text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise Invalid(what, f"this must be the id of a {what}.") from None


class Me(Endpoint):
    def get(self, request: Request) -> Response:
        with self.reading() as (scope, member):
            return Response(serializers.caller(scope, member))


class Actions(Endpoint):
    def get(self, request: Request) -> Response:
        with self.reading() as (scope, member):
            return Response(
                {"results": [serializers.action(offer) for offer in scope.authority.offers_for(member)], "next": None}
            )


class Commands(Endpoint):
    def get(self, request: Request) -> Response:
        state, outcome, label = self._state_in("state"), self._state_in("outcome"), self.query("label")
        wanted = {
            "state": state,
            "run__name": self.query("run"),
            "action": self.query("action"),
            "key": self.query("key"),
        }
        with self.reading() as (_, member):
            commands = permissions.visible_commands(member).filter(
                **{name: value for name, value in wanted.items() if value}
            )
            if outcome:
                commands = commands.filter(with_outcome(outcome))
            if label:
                commands = commands.filter(labels__contains=[label])
            if grant := self.query("grant"):
                grant_id = _id_of("grant", grant)
                commands, wanted["grant"] = commands.filter(grant_id=grant_id), str(grant_id)
            if plan := self.query("plan"):
                return self._steps_of(plan, commands, member)
            return self._page_of(commands, member, wanted)

    def _steps_of(self, plan: str, commands: QuerySet[Command], member: Member) -> Response:
        steps = commands.filter(plan_id=_id_of("plan", plan)).select_related("twin_of")
        self.ordering = "step"
        return self.page(steps, lambda rows: serializers.commands(rows, member.id))

    def _state_in(self, parameter: str) -> str | None:
        if (state := self.query(parameter)) and state not in State.values:
            raise Invalid(parameter, f"this must be one of {', '.join(State.values)}.")
        return state

    def post(self, request: Request) -> Response:
        seconds, dry = long_poll.seconds_to_wait(self.query("wait")), self.query("dry_run")
        key, body = request.META.get("HTTP_IDEMPOTENCY_KEY", ""), strict_json.parse_unchecked(request.body)
        if dry not in (None, "true", "false"):
            raise Invalid("dry_run", "this must be true or false.")
        if dry == "true":
            return self._dry_run(Proposal.from_body(str(uuid4()), body))
        proposal, trace = Proposal.from_body(key, body), valid_traceparent(request.META.get("HTTP_TRACEPARENT", ""))
        return batched.write(self.caller, proposal, lambda _: self._propose(proposal, trace, seconds))

    def _page_of(self, commands: QuerySet[Command], member: Member, wanted: dict[str, str | None]) -> Response:
        indexed: dict[str, Any] = {name: value for name, value in wanted.items() if value and name != "action"}
        if not member.is_person:
            indexed["principal_id"] = member.id
        # Row security cannot choose an index on runs either.
        tenant = {"tenant_id": member.tenant_id} | ({"run__tenant_id": member.tenant_id} if wanted["run__name"] else {})
        among = Command.objects.filter(**tenant, **indexed)
        matching = commands.filter(**tenant).select_related("twin_of")
        return self.search(matching, among, lambda rows: serializers.commands(rows, member.id))

    def _propose(self, proposal: Proposal, trace: str, seconds: float) -> Response:
        command, created = proposing.propose(self.caller, proposal, trace)
        response = Response(serializers.command(command, reader_id=self.caller.id), 201 if created else 200)
        response["Location"] = f"/api/v1/commands/{command.id}"
        long_poll.hold(response, command, seconds, self.caller.id)
        return response

    def _dry_run(self, proposal: Proposal) -> Response:
        with proposing.dry_run(self.caller, proposal) as (member, command, unread):
            decision = None if command.policy_version is None else serializers.decision(command, member)
            said = {name: getattr(command, name) for name in ("state", "code", "detail", "policy_version")}
            twin = twins.shown_to(member.id, command)
            return Response({"dry_run": True, **said, "twin_of": twin, "target_unread": unread, "decision": decision})


class OneCommand(Endpoint):
    def get(self, request: Request, id: UUID) -> Response:
        seconds = long_poll.seconds_to_wait(self.query("wait"))
        command, latest = batched.read(self.caller, id)
        response = Response(serializers.command(command, latest, reader_id=self.caller.id))
        command.payloads.require_key()
        long_poll.hold(response, command, seconds, self.caller.id)
        return response


class CommandDecision(Endpoint):
    def get(self, request: Request, id: UUID) -> Response:
        with self.reading() as (_, member):
            command = permissions.get_visible(member, id)
            if command.policy_version is None:
                raise Conflict("undecided", "Policy has not decided on this command.")
            return Response(serializers.decision(command, member))


class Cancel(Endpoint):
    def post(self, request: Request, id: UUID) -> Response:
        with journal_for(self.caller.tenant_id):
            return Response(serializers.cancellation(cancelling.cancel(self.caller, id), self.caller.id))


class Renew(Endpoint):
    def post(self, request: Request, id: UUID) -> Response:
        seconds = long_poll.seconds_to_wait(self.query("wait"))
        with journal_for(self.caller.tenant_id):
            successor = renewing.renew(self.caller, id, by_token=True)
            response = Response(serializers.command(successor, reader_id=self.caller.id), 201)
        response["Location"] = f"/api/v1/commands/{successor.id}"
        long_poll.hold(response, successor, seconds, self.caller.id)
        return response
