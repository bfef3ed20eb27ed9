"""What every command of AgentGate's shares."""

import sys
from argparse import ArgumentTypeError
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError, ProgrammingError
from psycopg.errors import UndefinedTable
from tqdm import tqdm

from connectors.durations import PERIOD, is_period, seconds
from ledger.db.errors import NOT_MIGRATED
from ledger.encoding import strict_json
from ledger.errors import Invalid, Refusal

PATHS = ("file",)  # a path need not be UTF-8; every other argument may reach the database


class GateCommand(BaseCommand):
    """Ends with one sentence and exit status 1 when it is refused."""

    requires_system_checks: list[str] = []

    def run_from_argv(self, argv: list[str]) -> None:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # whatever the locale
        super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            strict_json.check({name: value for name, value in options.items() if name not in PATHS})
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(refusal.detail) from None
        except ProgrammingError as error:
            if isinstance(error.__cause__, UndefinedTable):
                raise OperationalError(NOT_MIGRATED) from error
            raise


def period(option: str, text: str) -> timedelta:
    if not is_period(text):
        raise Invalid(option, f"this must be {PERIOD['description']}.")
    return timedelta(seconds=seconds(text))


def moment(text: str) -> datetime:
    """An argument's type: a date or a time in ISO 8601, in UTC unless it says otherwise."""
    try:
        found = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("must be a date or a time such as 2030-01-31 or 2030-01-31T09:00+01:00") from None
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def progress(what: str, items: Iterable[Any] | None = None) -> tqdm:
    """A bar on standard error, once the work has lasted a moment."""
    return tqdm(items, unit=f" {what}", delay=2, leave=False)
