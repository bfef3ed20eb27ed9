"""What scripted scenes are made of. A scene lines up what chance seldom would, so that only one safeguard survives it.

A scene gives False if a slow machine has spoilt it, and is then played again. Only the checker judges the outcome.
"""

from itertools import count

from tests.chaos.tenant import AGENTS, CONTACTS, LEADS, NOTE, OPERATOR

TAKES = 20
AGENT, LEAD = next(iter(AGENTS)), LEADS[0]
ATTEMPTS = "SELECT outcome, late_outcome FROM ledger_attempt WHERE command_id = %s ORDER BY number"
ON_ITS_WAY = ("proposed", "authorized", "executing")


class Stage:
    def __init__(self, cluster, users):
        self.cluster, self.users, self.numbers = cluster, users, count()

    def name(self):
        """One that nothing else has: for a key, a text or a record."""
        return f"scene-{next(self.numbers)}-of-the-run"

    def request(self, provider, verb, resource, **arguments):
        return {"action": f"{provider}.{verb}", "resource": resource, "arguments": {"text": self.name(), **arguments}}

    def note(self, provider="keyed", risk="low", amount=0):
        return self.request(provider, NOTE, CONTACTS[0], amount=amount, risk=risk)

    def propose(self, request, agent=AGENT):
        return self.users.propose(agent, self.name(), request)

    def until(self, condition):
        while not (value := condition()):
            self.users.crew.rest(0.05)
        return value

    def read(self, command):
        """Not through a web process, which might wait for one that is frozen."""
        [(state, code)] = self.cluster.query("SELECT state, code FROM ledger_command WHERE id = %s", command["id"])
        return state, code

    def is_moving(self, command):
        return self.read(command)[0] in ON_ITS_WAY

    def rest(self, *commands):
        """Until each has ended, is unknown, or waits for a person."""
        self.until(lambda: not any(map(self.is_moving, commands)))

    def steps_of(self, plan):
        return self.users.api.call(OPERATOR, "GET", f"/commands?plan={plan['latest']}")["results"]

    def outcomes(self, command):
        return self.cluster.query(ATTEMPTS, command["id"])
