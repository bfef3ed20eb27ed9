from functools import cache

from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, JsonResponse


def alive(request: HttpRequest | None = None) -> JsonResponse:
    """The web process calls this from its event loop, so that it answers while every thread is busy."""
    return JsonResponse({"status": "alive"})


def ready(request: HttpRequest) -> JsonResponse:
    try:
        applied = MigrationRecorder(connection).applied_migrations()
    except Error:
        return JsonResponse({"status": "the database is not reachable"}, status=503)
    if not latest_migrations() <= applied.keys():
        return JsonResponse({"status": "the database is not migrated"}, status=503)
    return JsonResponse({"status": "ready"})


@cache
def latest_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.leaf_nodes())
