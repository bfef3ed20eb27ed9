"""Django's handling of a request about commands or plans, without what only pages and streams need."""

from functools import lru_cache
from io import BytesIO
from typing import Any

from a2wsgi.wsgi import build_environ
from django.conf import settings
from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest
from django.urls import ResolverMatch, resolve

from agentgate.serving.bodies import Message
from ledger.db import sql

_resolved = lru_cache(maxsize=64)(resolve)


class ApiHandler(BaseHandler):
    """It runs no page middleware, and sends no signals: only the database connection needs them, to be checked."""

    def __init__(self) -> None:
        every = settings.MIDDLEWARE
        settings.MIDDLEWARE = [name for name in every if name not in settings.PAGE_MIDDLEWARE]
        try:
            self.load_middleware()  # which takes no list but the setting
        finally:
            settings.MIDDLEWARE = every

    def answer(self, scope: Any, body: bytes) -> list[Message]:
        sql.check_connection()
        response: Any = self.get_response(WSGIRequest(build_environ(scope, BytesIO(body))))  # type: ignore[arg-type]
        headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in response.items()]
        return [
            {"type": "http.response.start", "status": response.status_code, "headers": headers},
            {"type": "http.response.body", "body": response.content},
        ]

    def resolve_request(self, request: HttpRequest) -> ResolverMatch:
        request.resolver_match = _resolved(request.path_info)
        return request.resolver_match
