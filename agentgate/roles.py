"""The kinds of process, the secrets that each may hold, and the checks that each passes before it starts."""

import argparse
import gc
import os
import resource
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from agentgate import telemetry
from agentgate.ops.database_roles import privilege
from ledger.security.keys import Key

SECRET_KEY = "AGENTGATE_SECRET_KEY"
OWNER_URL = "AGENTGATE_OWNER_DATABASE_URL"
OPEN_FILES = 65_536
MODEL_VARIABLES = [
    *("OPENAI_*", "ANTHROPIC_*", "AZURE_OPENAI_*", "OLLAMA_*", "VLLM_*", "OPENROUTER_*", "GROQ_*", "MISTRAL_API_KEY"),
    *("GEMINI_API_KEY", "GOOGLE_API_KEY", "DEEPSEEK_API_KEY", "TOGETHER_API_KEY", "FIREWORKS_API_KEY", "XAI_API_KEY"),
]


@dataclass(frozen=True)
class Role:
    name: str
    keys: tuple[Key, ...]
    holds_secret_key: bool = True
    asks_models: bool = False
    queue: str | None = None  # a role with a queue is started by `worker --queue`

    @property
    def arguments(self) -> list[str]:
        return ["worker", "--queue", self.queue] if self.queue else [self.name]

    def own(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The environment without other roles' secrets."""
        foreign = {OWNER_URL, *(key.variable for key in Key if key not in self.keys)}
        foreign |= set() if self.holds_secret_key else {SECRET_KEY}
        foreign |= set() if self.asks_models else model_variables(environment).keys()
        return {name: value for name, value in environment.items() if name.removesuffix("_FILE") not in foreign}

    def drop_foreign_secrets(self) -> None:
        """Starts this process afresh if it has any: one that is merely unset can still be read in /proc."""
        if (own := self.own(os.environ)) != dict(os.environ):
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], own)

    def prepare(self) -> None:
        """Refuses to go on without this role's keys, or with a database role that row security does not bind."""
        if self.holds_secret_key and not is_set(SECRET_KEY, os.environ):
            raise ImproperlyConfigured(f"{SECRET_KEY} is missing: set it, or {SECRET_KEY}_FILE.")
        for key in self.keys:
            key.current()
        telemetry.check_protocol()
        _refuse_privileged_database_role()
        if not is_set("REDIS_URL", os.environ):
            raise ImproperlyConfigured(f"REDIS_URL is missing: set it to an address like {settings.REDIS_URL}.")
        if self is not WEB:  # which says so at /readyz
            _wait_for_migration()
        _refuse_a_copy()  # after the wait, since a copy cannot be told before the rights are granted
        _allow_many_open_files()
        gc.set_threshold(20_000, 20, 50)  # by default a batch of commands has the collector walk all of Django
        sys.setswitchinterval(0.0002)  # by default a busy thread costs the others 5 ms at every round trip


WEB = Role("web", (Key.PAYLOAD, Key.SEALING, Key.VERIFYING))
WORKER = Role("worker", (Key.PAYLOAD, Key.SEALING, Key.OPENING), holds_secret_key=False, queue="dispatch")
SCHEDULER = Role("scheduler", (Key.PAYLOAD, Key.SEALING, Key.SIGNING, Key.VERIFYING), holds_secret_key=False)
PLANNER = Role("planner", (Key.PAYLOAD,), holds_secret_key=False, asks_models=True, queue="planner")

ROLES = [WEB, WORKER, PLANNER, SCHEDULER]
WORKERS = {role.queue: role for role in ROLES if role.queue}


def is_set(variable: str, environment: Mapping[str, str]) -> bool:
    return bool(environment.get(variable) or environment.get(f"{variable}_FILE"))


def model_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Those that configure model providers. AGENTGATE_MODEL_VARIABLES names more."""
    patterns = MODEL_VARIABLES + environment.get("AGENTGATE_MODEL_VARIABLES", "").replace(",", " ").split()
    return {name: value for name, value in environment.items() if any(fnmatchcase(name, each) for each in patterns)}


def role_started_by(arguments: list[str]) -> Role | None:
    """The role that a command line names, known before Django has read any secret into its settings."""
    if arguments[:1] != ["worker"]:
        return next((role for role in ROLES if role.arguments == arguments[:1]), None)
    parser = argparse.ArgumentParser("agentgate worker", add_help=False)
    parser.add_argument("--queue", default=WORKER.queue)
    return WORKERS.get(parser.parse_known_args(arguments)[0].queue)


def _refuse_privileged_database_role() -> None:
    connection.ensure_connection()
    user, found = connection.connection.info.user, privilege(connection.connection)
    connection.close()
    if found:
        raise ImproperlyConfigured(
            f'The database role "{user}" {found}, so row security would not bind it: '
            f"give DATABASE_URL an unprivileged role, and keep this one for {OWNER_URL}."
        )


def _wait_for_migration() -> None:
    from agentgate.ops import migration_lock  # it needs Django set up, and this module does not

    migration_lock.wait_until_migrated()


def _refuse_a_copy() -> None:
    from ledger.audit import restore_detection  # it needs Django set up, and this module does not

    try:
        if restore_detection.is_copy():
            raise ImproperlyConfigured(restore_detection.COPIED)
    finally:
        connection.close()


def _allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
