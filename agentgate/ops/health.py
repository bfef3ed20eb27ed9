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
        migrated = is_migrated()
    except Error:
        return JsonResponse({"status": "the database is not reachable"}, status=503)
    if not migrated:
        return JsonResponse({"status": "the database is not migrated"}, status=503)
    return JsonResponse({"status": "ready"})


def is_migrated() -> bool:
    return latest_migrations() <= MigrationRecorder(connection).applied_migrations().keys()


@cache
def latest_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.leaf_nodes())
