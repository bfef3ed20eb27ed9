"""Runs Django on a few long-lived threads, each with its database connection."""

import re
from asyncio import Lock, wrap_future
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from a2wsgi.wsgi import WSGIMiddleware, WSGIResponder
from django.conf import settings

from agentgate.serving.api_handler import ApiHandler
from agentgate.serving.batch_queue import Batches
from agentgate.serving.callers import CALLER, Caller
from agentgate.serving.fair_threads import FairThreads
from agentgate.serving.request_batching import Result

BATCHED = re.compile(r"POST /api/v1/commands(/[^/]+/(approve|reject))?|GET /api/v1/commands/[^/]+")
BATCHED_BYTES = 16 * 2**10  # a larger body would keep the rest of a batch waiting

# For every request that is not batched. A tenant gets at most half of them.
pool = FairThreads(2 * settings.AGENTGATE_WEB_THREADS)
_batches = Batches(settings.AGENTGATE_WEB_THREADS)
_large: dict[int, Lock] = defaultdict(Lock)  # by tenant


async def run_on_share(caller: Caller, body_bytes: int, work: Callable[[], Result]) -> Result:
    """A tenant's large bodies go one at a time: threads share one core, so more would only slow other tenants."""
    async with _large[caller.tenant_id] if body_bytes > BATCHED_BYTES else nullcontext():
        return await wrap_future(pool.submit(caller, work))


async def run_in_batch(caller: Caller, body_bytes: int, work: Callable[[], Result]) -> Result:
    """For brief work that does its queries through `batched`."""
    if settings.AGENTGATE_BATCH_REQUESTS and body_bytes <= BATCHED_BYTES:
        return await _batches.run(caller.tenant_id, work)
    return await run_on_share(caller, body_bytes, work)


class Threads(WSGIMiddleware):
    def __init__(self, django: Any) -> None:
        super().__init__(django)
        self._api = ApiHandler()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        if not scope["path"].startswith(("/api/v1/commands", "/api/v1/plans")):
            share: Any = pool.share_of(scope[CALLER])
            return await WSGIResponder(self.app, share, self.send_queue_size)(scope, receive, send)
        # These never stream, and `Admission` has read the request, so one hand-over to a thread does for five.
        body = (await receive())["body"]
        run = run_in_batch if BATCHED.fullmatch(f"{scope['method']} {scope['path']}") else run_on_share
        for message in await run(scope[CALLER], len(body), partial(self._api.answer, scope, body)):
            await send(message)
