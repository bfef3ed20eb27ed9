"""Gathers requests into batches. A lone request never waits: those that come while a batch runs make up the next."""

from asyncio import Future, TimerHandle, get_running_loop
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from agentgate.serving.turns import Result, run_together

LARGEST = 32
WORTH_OVERLAPPING = 4  # so many start beside a running batch, and use the time that it spends in the database
PATIENCE_SECONDS = 0.025  # after this, fewer do, since the batches ahead may be waiting for a lock


class Batches:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._free = [ThreadPoolExecutor(1, "batch") for _ in range(threads)]  # a stack, so that few are ever started
        self._gathered: list[tuple[Callable[[], Any], Future]] = []
        self._patience: TimerHandle | None = None

    async def run(self, request: Callable[[], Result]) -> Result:
        self._gathered.append((request, answer := get_running_loop().create_future()))
        self._consider()
        return await answer

    def _consider(self) -> None:
        if not (self._gathered and self._free):
            return
        running = self._threads - len(self._free)
        if running == 0 or (running == 1 and len(self._gathered) >= WORTH_OVERLAPPING):
            self._start()
        elif not self._patience:
            self._patience = get_running_loop().call_later(PATIENCE_SECONDS, self._start)

    def _start(self) -> None:
        if self._patience:
            self._patience.cancel()
        requests, answers = zip(*self._gathered[:LARGEST], strict=True)
        self._gathered, self._patience, thread = self._gathered[LARGEST:], None, self._free.pop()
        batch = get_running_loop().run_in_executor(thread, run_together, requests)
        batch.add_done_callback(partial(self._finish, thread, answers))
        self._consider()

    def _finish(self, thread: ThreadPoolExecutor, answers: Sequence[Future], batch: Future) -> None:
        for place, answer in enumerate(answers):
            if answer.cancelled():
                continue
            if error := batch.exception():
                answer.set_exception(error)
            else:
                answer.set_result(batch.result()[place])
        self._free.append(thread)
        get_running_loop().call_soon(self._consider)  # after the answers have left
