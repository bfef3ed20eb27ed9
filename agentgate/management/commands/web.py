import gc
import signal
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser
from django.utils.module_loading import import_string
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from agentgate import telemetry
from agentgate.management.arguments import at_least
from agentgate.ops import health
from agentgate.ops.embedded.ports import LOOPBACK, free_port
from agentgate.ops.embedded.processes import end_with_parent
from agentgate.roles import WEB

CONNECTIONS = 8192  # a process; each waiting caller holds one
DRAIN_SECONDS = 5


class Command(BaseCommand):
    help = "Serves the API and the console."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default=LOOPBACK, help="the IP address to listen on (default: 127.0.0.1)")
        parser.add_argument("--port", type=int, default=8000, help="(default: 8000)")
        processes = settings.AGENTGATE_WEB_PROCESSES
        parser.add_argument("--processes", type=at_least(1), default=processes, help="(default: %(default)s)")

    def handle(self, *args: Any, host: str, port: int, processes: int, **options: Any) -> None:
        WEB.prepare()
        host = LOOPBACK if host == "localhost" else host
        port = free_port(port, host)
        self.stdout.write(f"Serving on {host}, port {port}.")
        self.stdout.flush()
        _import_before_forking()
        server = Granian(
            "agentgate.asgi.application",
            address=host,
            port=port,
            interface=Interfaces.ASGI,
            workers=processes,
            websockets=False,
            backpressure=CONNECTIONS,
            respawn_failed_workers=True,
            workers_kill_timeout=DRAIN_SECONDS,
            log_level=LogLevels.warning,
            log_dictconfig=settings.LOGGING,
        )
        server.serve(target_loader=_load)


def _import_before_forking() -> None:
    """The serving processes then share these pages of memory, and one that is replaced starts quickly."""
    gc.disable()  # a collection would leave holes in those pages, which each process would copy to fill
    for module in (settings.ROOT_URLCONF, "agentgate.mcp.endpoint"):
        import_module(module)
    health.latest_migrations()
    gc.freeze()
    gc.enable()


def _load(target: str) -> Any:
    end_with_parent(signal.SIGKILL)  # an orphan would keep the port
    telemetry.start(WEB.name)
    return import_string(target)
