import asyncio
import threading
from functools import partial

import pytest
from django.db import connection, transaction

from agentgate.serving.batches import LARGEST, Batches
from agentgate.serving.turns import batched, run_together


def company(items):
    return [items] * len(items)


def test_those_that_come_while_a_batch_runs_make_up_the_next():
    async def arrive():
        batches = Batches(1)
        return await asyncio.gather(*(batches.run(partial(batched, company, number)) for number in range(LARGEST + 3)))

    first, second, *_, last = asyncio.run(arrive())
    assert (first, second, last) == ([0], list(range(1, LARGEST + 1)), [LARGEST + 1, LARGEST + 2])


def test_a_batch_that_is_stuck_does_not_hold_up_the_next():
    released = threading.Event()

    async def arrive():
        batches = Batches(2)
        return await asyncio.gather(batches.run(partial(released.wait, 60)), batches.run(released.set))

    assert asyncio.run(arrive()) == [True, None]


def test_a_batch_that_fails_gives_its_thread_back():
    async def arrive():
        batches = Batches(1)
        with pytest.raises(ZeroDivisionError):
            await batches.run(lambda: 1 / 0)
        return await batches.run(lambda: "served")

    assert asyncio.run(arrive()) == "served"


def test_a_request_with_a_transaction_open_keeps_its_turn():
    def in_a_transaction():
        with transaction.atomic():
            return batched(company, "inside")

    assert run_together([in_a_transaction, lambda: connection.in_atomic_block]) == [["inside"], False]
