"""Who is calling, and whether they are calling too often."""

import re
import threading
import time

from django.conf import settings

from agentgate.api.problems import Unauthenticated
from agentgate.serving.turns import batched
from ledger import tokens
from ledger.errors import TooMany

TRACEPARENT = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
REMEMBERED_CALLERS = 100_000

_lock = threading.Lock()
_spent_until: dict[int, float] = {}
_tenants_seen: dict[int, int] = {}


def identify(authorization: str) -> tokens.Bearer:
    scheme, _, secret = authorization.partition(" ")
    bearer = batched(tokens.authenticate_all, secret.strip()) if scheme.lower() == "bearer" else None
    if bearer is None:
        detail = "Send a token that is neither expired nor revoked, as `Authorization: Bearer TOKEN`."
        raise Unauthenticated("unauthenticated", detail, "Authorization")
    if len(_tenants_seen) >= REMEMBERED_CALLERS:
        _tenants_seen.clear()
    _tenants_seen[hash(authorization)] = bearer.tenant_id
    return bearer


def likely_tenant(authorization: str) -> int | None:
    """Where this header last belonged. It only sorts requests into batches, and grants nothing."""
    return _tenants_seen.get(hash(authorization))


def trace_of(traceparent: str) -> str:
    """One that is malformed is dropped, as W3C Trace Context asks."""
    return traceparent if TRACEPARENT.fullmatch(traceparent) else ""


def count_request(caller: tokens.Bearer) -> None:
    """Each web process counts for itself. A caller may use a second's allowance at once."""
    if limit := settings.AGENTGATE_RATE_LIMIT:
        with _lock:
            now = time.monotonic()
            spent_until = max(_spent_until.get(caller.id, 0), now) + 1 / limit
            if spent_until > now + 1.000001:
                raise TooMany("rate_limited", f"The limit is {limit} requests a second.", retry_after=1)
            _spent_until[caller.id] = spent_until
