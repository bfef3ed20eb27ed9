"""AgentGate beside DBOS and a raw-SQL floor: the same work, on the same PostgreSQL, in alternating rounds.

python -m tests.benchmarks.speed [--commands N] [--rounds N]
"""

import argparse
import random
import time
from collections import defaultdict
from statistics import median

from tests.benchmarks.contenders.durable import Dbos
from tests.benchmarks.contenders.floor import Floor
from tests.benchmarks.contenders.gate import Gate
from tests.benchmarks.load import finish, new_keys, rate
from tests.benchmarks.rig import database, processor_seconds, rig, until

ALLOWED, REVIEWED, DRAIN, IDLE = "allowed /s", "reviewed /s", "drain /s", "idle ms"
CROWD = 32
CROWDED, METERED = f"allowed /s from {CROWD} clients", "allowed /s with a run and a budget"


def idle_milliseconds(bench, contender):
    """From calling `approve` to the provider having the request."""
    (key,) = new_keys(1)
    asked = contender.ask(key)
    until(lambda: contender.is_waiting(asked))
    time.sleep(random.uniform(0.03, 0.06))
    start = time.monotonic()
    contender.approve(asked)
    return (finish(bench, contender, [key])[1]["effects"][0][1] - start) * 1000


def one_round(bench, contender, count, samples):
    backlog = new_keys(count)
    bench.for_each(contender.submit, backlog)
    with bench.running(*contender.workers):
        end, seen = finish(bench, contender, backlog)
        figures = {DRAIN: count / (end - seen["effects"][0][1])}
        if hasattr(contender, "ask"):
            figures[ALLOWED] = rate(bench, contender, contender.submit, count)
            figures[CROWDED] = rate(bench, contender, contender.submit, count, CROWD)
            figures[REVIEWED] = rate(bench, contender, contender.ask_and_approve, count // 2)
            figures[IDLE] = median(idle_milliseconds(bench, contender) for _ in range(samples))
        if hasattr(contender, "submit_metered"):
            figures[METERED] = rate(bench, contender, contender.submit_metered, count // 2)
    return figures


def slow_provider(bench, gate):
    backlog, connections = new_keys(1000), []
    bench.for_each(gate.submit_slow, backlog)
    ours = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'agentgate_app'"
    with bench.running(gate.workers[0]):
        until(
            lambda: connections.append(database(gate.url).execute(ours).fetchone()[0]) or bench.effect_count() == 1000,
            0.1,
        )
        peak = finish(bench, gate, backlog)[1]["peak"]
    print(f"A provider that takes 500 ms: {peak} calls in flight from one worker.")
    print(f"Database connections of web, scheduler and worker together: at most {max(connections)}.")


def processor_time(bench, gate, count):
    with bench.running(*gate.workers) as workers:
        parts = {"web": [bench.children["web"]], "PostgreSQL": [bench.children["PostgreSQL"]], "workers": workers}
        idle_milliseconds(bench, gate)  # by then a worker has started
        for name, step in ((ALLOWED, gate.submit), (REVIEWED, gate.ask_and_approve), (METERED, gate.submit_metered)):
            before = {part: processor_seconds(*children) for part, children in parts.items()}
            reached = rate(bench, gate, step, count)
            used = (f"{part} {(processor_seconds(*parts[part]) - before[part]) * 1000 / count:.1f}" for part in parts)
            print(f"CPU ms a command, at {reached:.0f} {name}: {', '.join(used)}")


def compare(results):
    for name, measures in results.items():
        spreads = (f"{m} {median(runs):.1f} ({min(runs):.1f} to {max(runs):.1f})" for m, runs in measures.items())
        print(f"{name}: {'; '.join(spreads)}")
    for measure in (ALLOWED, CROWDED, REVIEWED, DRAIN, IDLE):
        peers = [median(runs[measure]) for name, runs in results.items() if name.startswith("DBOS")]
        best = min(peers) if measure == IDLE else max(peers)
        print(f"{measure}: {median(results[Gate.name][measure]) / best:.2f} x DBOS at its better setting")
    print(f"{DRAIN}: {median(results[Gate.name][DRAIN]) / median(results[Floor.name][DRAIN]):.0%} of the floor")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=1500)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--samples", type=int, default=20, help="of idle latency, in each round")
    options = parser.parse_args()
    results = defaultdict(lambda: defaultdict(list))
    with rig() as bench:
        contenders = [gate := Gate(bench), Dbos(bench, poll=1), Dbos(bench, poll=0.01), Floor(bench)]
        for number in range(options.rounds):
            for contender in contenders:
                figures = one_round(bench, contender, options.commands, options.samples)
                print(
                    f"Round {number + 1}, {contender.name}:", {m: round(v, 1) for m, v in figures.items()}, flush=True
                )
                for measure, value in figures.items():
                    results[contender.name][measure].append(value)
        compare(results)
        slow_provider(bench, gate)
        processor_time(bench, gate, options.commands)


if __name__ == "__main__":
    main()
