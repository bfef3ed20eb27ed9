"""A tenant file that has passed its checks. Nothing here touches the database."""

from collections.abc import Mapping
from typing import Any

from approvals.tenant_file import connections, notifications, schema
from approvals.tenant_file.checks import Checks
from approvals.tenant_file.source import Source


class TenantFile:
    def __init__(self, text: str, environ: Mapping[str, str] | None) -> None:
        """Raises `Mistakes`. Without `environ`, no secret is read and no provider is called."""
        source = self.source = Source(text)
        schema.conforms(source, (), source.data, schema.FILE)
        source.raise_mistakes()
        self.data = source.data
        self.slug: str = self.data["tenant"]
        self.people: dict[str, Any] = self.data.get("people", {})
        self.agents: dict[str, Any] = self.data.get("agents", {})
        self.document = {key: value for key, value in self.data.items() if key in schema.SETTINGS}
        if "notifications" in self.document:
            self.document["notifications"] = notifications.public_routes(self.data["notifications"])
        self.route_settings = notifications.declare_routes(source, environ)

        checks = Checks(source)
        checks.without_connections()
        declared = {name: connections.declare(source, name, environ) for name in self.data.get("connections", ())}
        self.connections = [connection for connection in declared.values() if connection]
        self.actions = {f"{c.name}.{name}": action for c in self.connections for name, action in c.actions.items()}
        self._unread = {name for name, connection in declared.items() if connection is None}
        if not self._unread:
            checks.against(self.actions)
        source.raise_mistakes()

    def may_offer(self, action: str) -> bool:
        return action in self.actions or action.partition(".")[0] in self._unread
