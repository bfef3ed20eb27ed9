"""What every endpoint shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, cast

import orjson
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agentgate.api.authentication import BearerTokenAuthentication
from agentgate.api.pagination import KeysetPagination
from agentgate.api.throttling import CallerRateThrottle
from agentgate.serving.problems import problem_response
from agentgate.serving.rate_limit import rate_limited
from ledger.encoding import strict_json
from ledger.encoding.json_schema import Schema
from ledger.errors import Invalid, NotFound
from ledger.security.tokens import Bearer
from ledger.tenants.authority import Member
from ledger.tenants.scope import Scope, tenant_scope

MOST_PARAMETERS = 1000  # of a query


class JsonRenderer(BaseRenderer):
    media_type, format, charset = "application/json", "json", None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return orjson.dumps(data, option=orjson.OPT_UTC_Z)


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Endpoint(APIView):
    authentication_classes = (BearerTokenAuthentication,)
    permission_classes = ()  # rights are checked in the transaction that uses them
    throttle_classes = (CallerRateThrottle,)
    pagination_class, ordering = KeysetPagination, "-id"
    parser_classes = ()  # `body` is stricter
    renderer_classes = (JsonRenderer,)
    content_negotiation_class = AlwaysJson
    metadata_class = None
    caller: Bearer
    params: QueryDict

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.caller = cast(Bearer, request.auth)
        if (query := request.META.get("QUERY_STRING", "")).count("&") >= MOST_PARAMETERS:
            raise Invalid("query", f"the limit is {MOST_PARAMETERS} parameters.")
        self.params = QueryDict(query.encode("latin-1"))  # Django would read it in the charset of an uploaded file

    def throttled(self, request: Request, wait: float) -> NoReturn:
        raise rate_limited()

    def handle_exception(self, exc: Exception) -> HttpResponse:  # type: ignore[override]
        return problem_response(exc)

    @contextmanager
    def reading(self) -> Iterator[tuple[Scope, Member]]:
        with tenant_scope(self.caller.tenant_id) as scope:
            yield scope, scope.authority.acting(self.caller)

    def body(self, schema: Schema) -> dict[str, Any]:
        body = strict_json.parse(self.request.body or b"{}")
        schema.check(body)
        return body

    def query(self, name: str) -> str | None:
        value = self.params.get(name)
        strict_json.check(value, name)
        return value

    def page(self, rows: QuerySet, serialize: Callable[[list[Any]], list[Any]]) -> Response:
        paginator = self.pagination_class()
        return paginator.get_paginated_response(serialize(paginator.paginate_queryset(rows, self.request, self)))

    def search(self, rows: QuerySet, among: QuerySet, serialize: Callable[[list[Any]], list[Any]]) -> Response:
        """`page`, for rows that only a scan can find among the others."""
        paginator = self.pagination_class()
        return paginator.get_paginated_response(serialize(paginator.search(rows, among, self)))


class NoSuchRoute(Endpoint):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise NotFound("route; none ends in a slash")
