"""Whose request this is, known before its body is read. It only shares out threads and memory, and grants nothing."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest, parse_cookie

from agentgate.serving.batch_queue import Batches
from agentgate.serving.problems import Unauthenticated
from agentgate.serving.request_batching import batched
from approvals.accounts.sessions import joined
from approvals.oauth import consents, resource
from ledger.db import sql
from ledger.security import tokens

CALLER = "agentgate.caller"  # in a request's scope
REMEMBERED = 100_000


class Caller(NamedTuple):
    tenant_id: int
    id: int  # of the principal


STRANGER = Caller(0, 0)
MONITOR = Caller(0, 1)  # a stranger too, whose probes need not queue behind the others

_Memberships = dict[str, Caller]  # by the tenant's slug, or by "" for a token's only one
_remembered: dict[int, _Memberships] = {}
_lookups = Batches(1)  # a thread of its own, on which nothing waits for a tenant's locks


def bearer_of(authorization: str) -> tokens.Bearer:
    scheme, _, secret = authorization.partition(" ")
    bearer = batched(tokens.authenticate_all, secret.strip()) if scheme.lower() == "bearer" else None
    if bearer is None:
        _remembered.pop(hash((_of_token, authorization)), None)
        raise unauthenticated()
    return bearer


def mcp_bearer_of(authorization: str) -> tokens.Bearer:
    """Only `/mcp` takes an OAuth client's token too."""
    scheme, _, secret = authorization.partition(" ")
    with suppress(Unauthenticated):
        return bearer_of(authorization)
    if resource.is_enabled() and scheme.lower() == "bearer" and (bearer := consents.authenticate(secret.strip())):
        return bearer
    _remembered.pop(hash((_of_mcp_token, authorization)), None)
    raise unauthenticated()


def unauthenticated() -> Unauthenticated:
    detail = "Send a token that is neither expired nor revoked, as `Authorization: Bearer TOKEN`."
    return Unauthenticated("unauthenticated", detail, "Authorization")


async def identify(path: str, headers: dict[bytes, bytes], *, afresh: bool = False) -> Caller:
    if path in ("/readyz", "/metrics"):
        return MONITOR
    look_up: Callable[[str], _Memberships]
    if path.startswith(("/api/", "/mcp")):
        look_up = _of_token if path.startswith("/api/") else _of_mcp_token
        credential = headers.get(b"authorization", b"").decode("latin-1")
    else:
        cookies = parse_cookie(headers.get(b"cookie", b"").decode("latin-1"))
        look_up, credential = _of_session, cookies.get(settings.SESSION_COOKIE_NAME, "")
    key = hash((look_up, credential))
    memberships = None if afresh else _remembered.get(key)
    if credential and not memberships:
        if len(_remembered) >= REMEMBERED:
            _remembered.clear()
        if memberships := await _lookups.run(STRANGER.tenant_id, partial(look_up, credential)):
            _remembered[key] = memberships
    if not memberships:
        return STRANGER
    slug = path.split("/")[2] if path.startswith("/t/") else ""
    return memberships.get(slug) or next(iter(memberships.values()))


def _of_mcp_token(authorization: str) -> _Memberships:
    return _of_token(authorization, mcp_bearer_of)


def _of_token(authorization: str, authenticate: Callable[[str], tokens.Bearer] = bearer_of) -> _Memberships:
    sql.check_connection()
    try:
        bearer = authenticate(authorization)
    except Unauthenticated:
        return {}
    return {"": Caller(bearer.tenant_id, bearer.id)}


def _of_session(session_key: str) -> _Memberships:
    sql.check_connection()
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    request.user = get_user(request)
    return {person.tenant.slug: Caller(person.tenant_id, person.id) for person in joined(request)}
