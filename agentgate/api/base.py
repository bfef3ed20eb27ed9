"""What every endpoint shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar
from uuid import UUID

import orjson
from django.conf import settings
from django.core.exceptions import DisallowedHost, TooManyFieldsSent, ValidationError
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.utils.encoding import escape_uri_path
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from agentgate.api import callers
from agentgate.api.problems import problem_response
from agentgate.serving.turns import batched
from approvals import together
from approvals.proposal import Proposal
from ledger import strict_json
from ledger.authority import Member
from ledger.errors import Invalid, NotFound
from ledger.schemas import Schema
from ledger.tenancy import Scope, tenant_scope
from ledger.tokens import Bearer

PAGE_SIZE, MAX_PAGE_SIZE = 50, 200
Result = TypeVar("Result")


class JsonRenderer(BaseRenderer):
    media_type, format, charset = "application/json", "json", None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return orjson.dumps(data, option=orjson.OPT_UTC_Z)


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Endpoint(APIView):
    authentication_classes = permission_classes = ()
    renderer_classes = (JsonRenderer,)
    content_negotiation_class = AlwaysJson
    metadata_class = None
    caller: Bearer
    params: QueryDict

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.format_kwarg = None
        self.caller = callers.identify(request.META.get("HTTP_AUTHORIZATION", ""))
        if not request.META.get("asgi.scope", {}).get("agentgate.repeated"):
            callers.count_request(self.caller)
        try:  # Django would read the query in the charset of an uploaded file
            self.params = QueryDict(request.META.get("QUERY_STRING", "").encode("latin-1"))
        except TooManyFieldsSent:
            raise Invalid("query", f"the limit is {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS} parameters.") from None

    def handle_exception(self, exc: Exception) -> HttpResponse:  # type: ignore[override]
        return problem_response(exc)

    @contextmanager
    def reading(self) -> Iterator[tuple[Scope, Member]]:
        with tenant_scope(self.caller.tenant_id) as scope:
            yield scope, scope.authority.acting(self.caller)

    def writing(self, about: Proposal | UUID, step: Callable[[], Result]) -> Result:
        """Takes the step in a journal, which it may share with other requests."""
        return batched(together.take_all, together.Step(about, step, copy_context()), self.caller.tenant_id)

    def body(self, schema: Schema) -> dict[str, Any]:
        body = strict_json.parse(self.request.body or b"{}")
        schema.check(body)
        return body

    def query(self, name: str) -> str | None:
        value = self.params.get(name)
        strict_json.check(value, name)
        return value

    def page_size(self) -> int:
        text = self.query("limit") or str(PAGE_SIZE)
        if not (text.isascii() and text.isdigit() and len(text) < 9 and 0 < int(text) <= MAX_PAGE_SIZE):
            raise Invalid("limit", f"this must be a whole number from 1 to {MAX_PAGE_SIZE}.")
        return int(text)

    def link(self, **changes: str) -> str:
        query = self.params.copy()
        for name, value in changes.items():
            query[name] = value
        try:
            return self.request.build_absolute_uri(f"?{query.urlencode()}")
        except DisallowedHost:  # such as a container's name
            return f"{settings.AGENTGATE_URL}{escape_uri_path(self.request.path)}?{query.urlencode()}"

    def page(self, rows: QuerySet, show: Callable[[list[Any]], list[Any]], by: str = "-id") -> dict[str, Any]:
        field = by.removeprefix("-")
        if cursor := self.query("cursor"):
            try:
                rows = rows.filter(**{f"{field}__gt" if field == by else f"{field}__lt": cursor})
            except (ValidationError, ValueError):
                raise Invalid("cursor", "this is not a cursor that the list gave out.") from None
        size = self.page_size()
        found = list(rows.order_by(by)[: size + 1])
        following = self.link(cursor=str(getattr(found[size - 1], field))) if found[size:] else None
        return {"results": show(found[:size]), "next": following}


class NoSuchRoute(Endpoint):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise NotFound("route; none ends in a slash")
