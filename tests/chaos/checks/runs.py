"""A run counts each of its proposals once, and none is let past its limit."""

from collections import defaultdict


def no_run_passes_its_limit(history, index):
    """The limits and the parents are as the agents asked for them."""
    proposals = _proposals_by_run(history)
    for run in history.tool_calls.keys() | history.run_terms.keys():
        counted = [command for command in proposals[run] if command.code != "run_limit"]
        if (terms := history.run_terms.get(run)) and len(counted) > terms.limit:
            yield f"{counted[-1].id} is one of {len(counted)} proposals in a run of {terms.limit} tool calls"
        if (stored := history.tool_calls.get(run)) != len(counted):
            yield f"Run {run} says {stored} tool calls, and has made {len(counted)} proposals"


def no_run_is_stopped_short(history, index):
    """A count never falls, so what did not fit at the time does not fit at the end."""
    for command in history.commands:
        if command.code == "run_limit":
            calls = len(index.steps[command.plan]) if command.plan else 1
            limited = [run for run in _lineage(command.run, history) if run in history.run_terms]
            if all(history.tool_calls.get(run, 0) + calls <= history.run_terms[run].limit for run in limited):
                yield f"{command.id} was denied, and its run had room for it"


def _proposals_by_run(history):
    """With those of its children. A successor costs nothing, since no agent here renews a command."""
    proposals = defaultdict(list)
    for command in history.commands:
        for run in () if command.predecessor else _lineage(command.run, history):
            proposals[run].append(command)
    return proposals


def _lineage(run, history):
    while run:
        yield run
        run = terms.parent if (terms := history.run_terms.get(run)) else None
