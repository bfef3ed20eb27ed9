"""Runs with a limit on their tool calls, for whose last calls batches, a plan and single notes race."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.chaos.stage import AGENT
from tests.chaos.work.notes import note

BATCH, STEPS, SINGLES = 6, 4, 2
CROWD = 2 * (BATCH + SINGLES) + STEPS
PARENT_LIMIT, CHILD_LIMIT = 14, 10


def crowd(users, number):
    """Two children of one run ask, all at once and through both web processes, for more than it has."""
    chance, name = users.chance("crowd", number), f"limited-{number}"
    agent, children = users.any_agent(chance), [f"{name}-left", f"{name}-right"]

    def notes(run, count, kind):
        keys = [f"{run}-{kind}-{place}" for place in range(count)]
        return {key: note(users, chance, key, "low") | {"run": run} for key in keys}

    steps = [note(users, chance, f"{name}-step-{place}", "low" if place else "high") for place in range(STEPS)]
    requests = [partial(users.propose_plan, agent, name, "any_order", steps, run=children[0])]
    parent = users.start_run(agent, name, PARENT_LIMIT)
    for child in children:
        users.start_run(agent, child, CHILD_LIMIT, parent)
        requests.append(partial(users.propose_batch, agent, notes(child, BATCH, "batched")))
        requests += [partial(users.propose, agent, *single) for single in notes(child, SINGLES, "single").items()]
    chance.shuffle(requests)
    with ThreadPoolExecutor(len(requests)) as pool:
        for request in [pool.submit(request) for request in requests]:
            request.result()


def children_of_a_spent_run(stage):
    """A run has one tool call, and each of its two children proposes a note."""
    parent = stage.users.start_run(AGENT, stage.name(), 1)
    for child in (stage.name(), stage.name()):
        stage.users.start_run(AGENT, child, 1, parent)
        stage.rest(stage.propose(stage.note() | {"run": child}))
    return True


def batch_past_the_limit(stage):
    """A run has two tool calls, and three notes share one transaction."""
    stage.users.start_run(AGENT, run := stage.name(), 2)
    stage.users.propose_batch(AGENT, {stage.name(): stage.note() | {"run": run} for _ in range(3)})
    notes = stage.users.api.call(AGENT, "GET", f"/commands?run={run}")["results"]
    stage.rest(*notes)
    return len({each["created_at"] for each in notes}) == 1
