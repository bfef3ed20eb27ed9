"""How the MCP endpoint uses the database: on its caller's share of the web process's threads."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import ParamSpec, TypeVar

from agentgate.serving.callers import Caller
from agentgate.serving.threads import run_in_batch, run_on_share
from ledger.db import sql

P = ParamSpec("P")
T = TypeVar("T")

# The caller, and the size of its body. The SDK's tasks inherit them from their request.
serving: ContextVar[tuple[Caller, int]] = ContextVar("serving")


async def on_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await run_on_share(*serving.get(), _as_a_request(partial(function, *args, **kwargs)))


async def in_batch(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For a function that does its queries through `batched`, and so shares them with the API's requests too."""
    return await run_in_batch(*serving.get(), _as_a_request(partial(function, *args, **kwargs)))


def _as_a_request(work: Callable[[], T]) -> Callable[[], T]:
    def run() -> T:
        sql.check_connection()
        return work()

    return partial(copy_context().run, run)
