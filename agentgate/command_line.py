"""Runs one management command, in the environment that its role may have."""

import gc
import os
import sys
import warnings

import django
import psycopg
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, load_command_class
from django.db import OperationalError

from agentgate.ops.embedded.home import Home
from agentgate.roles import Role, is_set, role_started_by

STARTS_ITS_OWN_SERVICES = (["up"], ["demo"])
LEDGER_APPS = ["agentgate", "django.contrib.auth", "django.contrib.contenttypes", "guardian", "ledger"]


def run(arguments: list[str]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentgate.settings"
    if role := role_started_by(arguments):
        role.drop_foreign_secrets()
    if arguments[:1] not in STARTS_ITS_OWN_SERVICES:
        _join_running_up(role)
    if role and not is_set("AGENTGATE_LOG_FORMAT", os.environ):
        os.environ["AGENTGATE_LOG_FORMAT"] = "json"
    try:
        if arguments[:1] == ["up"]:
            settings.INSTALLED_APPS  # noqa: B018 - reads and checks them all; only its children need the apps
        else:
            if arguments[:1] == ["token"]:  # scripts run it often, and the other apps would take a fifth of its time
                settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app in LEDGER_APPS]
            django.setup()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    gc.freeze()  # what is loaded stays, so no collection need walk it, or copy its pages after a fork
    gc.enable()
    _execute(arguments)


def _join_running_up(role: Role | None) -> None:
    """Takes the services, keys and settings of the `up` (or else the `demo`) that runs in AGENTGATE_HOME."""
    if "DATABASE_URL_FILE" in os.environ:
        return
    home, database = Home.find(), os.environ.get("DATABASE_URL", "")
    if announced := home.announced(database) or home.demo.announced(database):
        for name, value in (role.own(announced) if role else announced).items():
            if name in ("DATABASE_URL", "AGENTGATE_HOME") or not is_set(name.removesuffix("_FILE"), os.environ):
                os.environ[name] = value


def _execute(arguments: list[str]) -> None:
    has_database = is_set("DATABASE_URL", os.environ) or arguments[:1] in STARTS_ITS_OWN_SERVICES
    if not has_database:
        warnings.filterwarnings("ignore", "Got an error checking a consistent migration history")
    try:
        if arguments[:1] == ["up"]:
            load_command_class("agentgate", "up").run_from_argv(["agentgate", *arguments])
        else:
            execute_from_command_line(["agentgate", *arguments])
    except KeyboardInterrupt:
        sys.exit(130)
    except (ImproperlyConfigured, OperationalError, psycopg.OperationalError) as error:
        if "--traceback" in arguments:
            raise
        if not has_database:
            sys.exit(f"AgentGate is not running in {Home.find().path}: start `agentgate up`, or set DATABASE_URL.")
        cause = str(error).partition("\n")[0]
        sys.exit(cause if isinstance(error, ImproperlyConfigured) else f"The database cannot be used: {cause}")
