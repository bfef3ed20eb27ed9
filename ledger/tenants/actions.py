"""A tenant's allowlist: the actions that its connections offer."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any

from connectors.contract import Action, Target
from connectors.names import shortened
from ledger.encoding import canonical
from ledger.encoding.json_schema import Schema, closed, closed_where_described
from ledger.errors import Invalid
from ledger.models import Connection
from ledger.tenants import wording


def matches(action: str, patterns: Iterable[str]) -> bool:
    return _matches(action, tuple(patterns))


@lru_cache(maxsize=4096)
def _matches(action: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(action, pattern) for pattern in patterns)


def tool_names(action: str) -> tuple[str, str]:
    """The name under which an action is offered to models, and the unshortened one, to which it answers too."""
    whole = action.replace(".", "_")
    return shortened(whole), whole


def version_of(connection_type: str, action: Action) -> str:
    """Changes with destination and mapping, and with what a precondition means."""
    return canonical.digest([connection_type, action.definition, action.effect, action.conditional, action.watch])


def offered_version(declared_version: str, action: Action) -> str:
    """The connector's version, and what the gateway keeps from the connector, since that too changes what is sent."""
    return canonical.digest([declared_version, action.policy_only]) if action.policy_only else declared_version


def stored_form(connection_type: str, action: Action) -> dict[str, Any]:
    """What `Connection.actions` keeps. The definition stays out: it may say more than the web process should know."""
    arguments = {"type": "object"} | action.arguments
    public = replace(action, definition=None, arguments=arguments if action.native_tool else closed(arguments))
    version = offered_version(version_of(connection_type, action), action)
    return canonical.loads(canonical.dumps(asdict(public))) | {"version": version}


@dataclass(frozen=True, eq=False)
class Offer:
    """One action of one connection."""

    connection: Connection
    local_name: str
    version: str
    action: Action

    @classmethod
    def all_of(cls, connection: Connection) -> list["Offer"]:
        return [
            cls(connection, name, stored["version"], Action(**{k: v for k, v in stored.items() if k != "version"}))
            for name, stored in connection.actions.items()
        ]

    @property
    def name(self) -> str:
        return f"{self.connection.name}.{self.local_name}"

    @cached_property
    def tool_name(self) -> str:
        return tool_names(self.name)[0]

    @property
    def reads_first(self) -> bool:
        return self.action.inspects or bool(self.action.facts)

    @property
    def enforced(self) -> bool:
        return self.connection.enforced

    @property
    def has_twins(self) -> bool:
        """A caller's write may opt out, or one run of the tests that was never reported would hold up every other."""
        return self.action.effect == "write" and (self.enforced or self.action.repeat_after > 0)

    @property
    def guarantee(self) -> str:
        """How a lost answer is recovered: `read`, `replay` under the same key, `lookup` or `at_most_once`."""
        if self.action.effect == "read":
            return "read"
        return "replay" if self.action.deduplicates_for else "lookup" if self.action.can_look_up else "at_most_once"

    def takes_turns(self, declared: Action | None = None) -> bool:
        """An earlier release stored no default. A worker has what its connector `declared`, which knows the method."""
        if self.action.one_at_a_time is not None:
            return self.action.one_at_a_time
        return self.reads_first or bool(declared and declared.one_at_a_time)

    def revision_of(self, target: Target) -> str:
        """What a decision is pinned to: the watched fields, else the provider's revision, else the whole record."""
        if self.action.watch:
            return canonical.digest([_values_at(target.record, path) for path in self.action.watch])
        return target.revision or canonical.digest(target.record)

    def summary(self, resource: str, argument: Callable[[str], str] = "[{}]".format) -> str:
        """By default an argument is only named, for places that must hold no payload."""
        return wording.fill(self.action.summary, resource, argument)

    def sent(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if name not in self.action.policy_only}

    def check(self, resource: str, arguments: Any) -> None:
        if self.action.resource is None and resource:
            raise Invalid("resource", f"{self.name} takes no resource.")
        if self.action.resource is not None:
            if not resource:
                raise Invalid("resource", f"{self.name} needs a resource.")
            self._resource_schema.check(resource, "resource")
        self._arguments_schema.check(arguments, "arguments")

    @cached_property
    def _resource_schema(self) -> Schema:
        return Schema(self.action.resource)

    @cached_property
    def _arguments_schema(self) -> Schema:
        arguments = self.action.arguments
        return Schema(closed_where_described(arguments) if self.action.native_tool else arguments)


def _values_at(record: Any, path: str) -> list[Any]:
    """One value, or none, so that a field which is absent differs from one which is null."""
    for step in path.split("."):
        if not isinstance(record, dict) or step not in record:
            return []
        record = record[step]
    return [record]
