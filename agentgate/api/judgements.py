"""What only people may do: approve, reject, revise and reconcile."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from agentgate.api import shapes
from agentgate.api.base import Endpoint
from agentgate.api.problems import problem_response
from approvals import access, reconciling, votes
from ledger.errors import Conflict, Invalid
from ledger.journal import journal_for
from ledger.models import Command
from ledger.schemas import Schema, closed

TEXT = {"type": "string"}
VOTE = closed({"type": "object", "required": ["digest"], "properties": {"digest": TEXT, "comment": TEXT}})
REVISION = closed(
    {
        "type": "object",
        "required": ["digest", "arguments"],
        "properties": {"digest": TEXT, "arguments": {"type": "object", "additionalProperties": True}},
    }
)
RECONCILIATION = closed(
    {
        "type": "object",
        "required": ["outcome", "note"],
        "properties": {
            "outcome": {"enum": ["succeeded", "failed"]},
            "note": TEXT,
            "receipt": {"type": ["string", "null"]},
        },
    }
)


class Judgement(Endpoint):
    takes = Schema(VOTE)
    status = 200

    def judge(self, id: UUID, body: dict[str, Any]) -> Command:
        raise NotImplementedError

    def post(self, request: Request, id: UUID) -> HttpResponse:
        return self.answer(id)

    def answer(self, id: UUID) -> HttpResponse:
        with journal_for(self.caller.tenant_id) as journal:
            try:
                return Response(shapes.command(self.judge(id, self.body(self.takes))), self.status)
            except Conflict as conflict:  # the recheck may have ended the command, and that must be committed
                return problem_response(conflict)
            except Invalid:
                access.lock_to_judge(journal, self.caller, id, by_token=True)  # who may not decide is told that first
                raise


class Vote(Judgement):
    def post(self, request: Request, id: UUID) -> HttpResponse:
        return self.writing(id, lambda: self.answer(id))


class Approve(Vote):
    def judge(self, id: UUID, body: dict[str, Any]) -> Command:
        return votes.approve(self.caller, id, **body, by_token=True)


class Reject(Vote):
    def judge(self, id: UUID, body: dict[str, Any]) -> Command:
        return votes.reject(self.caller, id, **body, by_token=True)


class Revise(Judgement):
    takes = Schema(REVISION)
    status = 201

    def judge(self, id: UUID, body: dict[str, Any]) -> Command:
        return votes.revise(self.caller, id, **body, by_token=True)


class Reconcile(Judgement):
    takes = Schema(RECONCILIATION)

    def judge(self, id: UUID, body: dict[str, Any]) -> Command:
        receipt = body.get("receipt") or ""
        return reconciling.reconcile(self.caller, id, body["outcome"], body["note"], receipt, by_token=True)
