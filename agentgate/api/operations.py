"""Pauses and tokens, for operators and admins."""

from rest_framework.request import Request
from rest_framework.response import Response

from agentgate.api import shapes
from agentgate.api.base import Endpoint
from approvals import access, pauses
from approvals.exclusive import exclusively
from ledger import tokens
from ledger.models import Token
from ledger.schemas import Schema, closed

TEXT = {"type": "string", "maxLength": 1000}
SUBJECT = {"type": "object", "properties": {"agent": TEXT, "connection": TEXT, "reason": TEXT}}
PAUSE, RESUMPTION = closed(SUBJECT | {"required": ["reason"]}), closed(SUBJECT)


class Pauses(Endpoint):
    def get(self, request: Request) -> Response:
        with self.reading() as (scope, member):
            member.require("view_tenant", to="list pauses")
            return Response({"results": [shapes.pause(scope, pause) for pause in scope.authority.pauses], "next": None})


class PauseWork(Endpoint):
    takes = Schema(PAUSE)

    def post(self, request: Request) -> Response:
        with exclusively(self.caller, access.require_pausing) as (journal, member):
            return Response(shapes.pause(journal, pauses.pause(journal, member.name, **self.body(self.takes))))


class ResumeWork(Endpoint):
    takes = Schema(RESUMPTION)

    def post(self, request: Request) -> Response:
        with exclusively(self.caller, access.require_pausing) as (journal, member):
            return Response({"resumed": pauses.resume(journal, member.name, **self.body(self.takes))})


class Tokens(Endpoint):
    def get(self, request: Request) -> Response:
        with self.reading() as (scope, member):
            member.require("administer", "audit", to="list tokens")
            held = Token.objects.filter(tenant_id=member.tenant_id)
            return Response(self.page(held, lambda rows: [shapes.token(scope, row) for row in rows]))


class RevokeToken(Endpoint):
    def post(self, request: Request, id: str) -> Response:
        with exclusively(self.caller, access.require_revoking) as (journal, member):
            return Response(shapes.token(journal, tokens.revoke(journal, id, member.name)))
