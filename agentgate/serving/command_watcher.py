"""Waiting for commands to come to rest, which is to be terminal or unknown, or for a question to their agent.

However many callers wait, a process asks the database for all of them at once, from one thread. Redis plays no part.
"""

import asyncio
import time
from collections import OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import UUID

from django.db import Error, connection

from ledger.db import sql

QUICKEST, SLOWEST = 0.005, 0.04  # seconds between looks: quick just after a caller arrives
QUESTION_SECONDS = 0.25  # between looks for questions, which come from people and so are in less of a hurry
REMEMBERED = 100_000  # questions; one that is forgotten ends one more wait
_AT_REST = f"SELECT ledger_at_rest({sql.IDS}), NULL::int"
_QUESTIONS = f"SELECT * FROM ledger_open_questions({sql.IDS})"

_waiters: dict[UUID, dict[asyncio.Future, bool]] = defaultdict(dict)  # and whether each is the command's agent
_announced: OrderedDict[tuple[UUID, int], None] = OrderedDict()
_database = ThreadPoolExecutor(1, "waiting")
_watcher: asyncio.Task | None = None
_interval = QUICKEST


async def until_at_rest(command_id: UUID, seconds: float, *, or_question: bool = False) -> None:
    """Returns early if the command comes to rest. The caller must have checked that it may see the command.

    A question ends the waits for it once in each process. A client that never answers would otherwise spin.
    """
    global _watcher, _interval
    arrived = asyncio.get_running_loop().create_future()
    _waiters[command_id][arrived] = or_question
    _interval = QUICKEST
    if _watcher is None or _watcher.done():
        _watcher = asyncio.create_task(_watch())
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(arrived, seconds)
    finally:
        del _waiters[command_id][arrived]
        if not _waiters[command_id]:
            del _waiters[command_id]


async def _watch() -> None:
    global _interval
    questions_due = 0.0
    while _waiters:
        await asyncio.sleep(_interval)
        _interval = min(_interval * 1.2, SLOWEST)
        asking = []
        if time.monotonic() >= questions_due:
            asking = [command_id for command_id, waiters in _waiters.items() if any(waiters.values())]
            questions_due = time.monotonic() + QUESTION_SECONDS
        for news in await asyncio.get_running_loop().run_in_executor(_database, _news, list(_waiters), asking):
            _wake(*news)


def _wake(command_id: UUID, question: int | None) -> None:
    if (command_id, question) in _announced:
        return
    for waiter, wants_questions in _waiters.get(command_id, {}).items():
        if not waiter.done() and (question is None or wants_questions):
            waiter.set_result(None)
            if question is not None:
                _announced[command_id, question] = None
    if len(_announced) > REMEMBERED:
        _announced.popitem(last=False)


def _news(command_ids: list[UUID], asking: list[UUID]) -> list[tuple[UUID, int | None]]:
    """The commands at rest, and those of `asking` that have a question, with its id."""
    try:
        at_rest = sql.run(_AT_REST, [sql.json(command_ids)])
        return at_rest + (sql.run(_QUESTIONS, [sql.json(asking)]) if asking else [])
    except Error:
        connection.close()
        return []
