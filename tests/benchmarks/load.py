"""Giving a contender work, and waiting for its receipts."""

import time
import uuid

from tests.benchmarks.rig import CLIENTS, until


def new_keys(count):
    return [uuid.uuid4().hex for _ in range(count)]


def finish(bench, contender, keys):
    """Waits for every receipt, and gives what the provider saw."""
    until(lambda: bench.effect_count() >= len(keys))
    until(lambda: contender.receipts(keys) == len(keys))
    return time.monotonic(), bench.take_effects(keys)


def rate(bench, contender, step, count, clients=CLIENTS):
    keys, start = new_keys(count), time.monotonic()
    bench.for_each(step, keys, clients)
    return count / (finish(bench, contender, keys)[0] - start)
