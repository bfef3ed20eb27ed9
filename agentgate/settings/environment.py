"""The reader of environment variables. Any of them may instead be a file, named by `<VARIABLE>_FILE`."""

import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import psycopg
from django.core.exceptions import ImproperlyConfigured
from environ import FileAwareEnv
from psycopg.conninfo import conninfo_to_dict

CONNECT_SECONDS = "15"  # psycopg would wait over two minutes for a server that does not answer


class Environment(FileAwareEnv):
    def get_value(self, var: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().get_value(var, *args, **kwargs)
        except (ValueError, OSError) as error:
            raise ImproperlyConfigured(f"{var} cannot be read: {error}") from None

    @classmethod
    def parse_value(cls, value: Any, cast: Any) -> Any:
        # The library would read "5m" as 5.0, and a misspelt "true" as false.
        if cast is float:
            return float(value)
        if cast is bool and str(value).strip().lower() not in (*cls.BOOLEAN_TRUE_STRINGS, "false", "off", "no", "0"):
            raise ValueError(f"{value!r} is neither true nor false")
        return super().parse_value(value, cast)


env = Environment()


def address(variable: str, default: str, *schemes: str) -> str:
    url = env.str(variable, "").strip() or default
    with suppress(ValueError):  # as for a port that is no number
        parts = urlsplit(url)
        if parts.scheme in schemes and (parts.path if parts.scheme == "unix" else parts.hostname) and parts.port != 0:
            return url
    beginnings = " or ".join(f"{scheme}://" for scheme in schemes)
    raise ImproperlyConfigured(f"{variable} must be an address that begins with {beginnings}, like {default}.")


def database(variable: str, default: str = "") -> dict[str, Any]:
    """Django's settings for a URL. libpq reads it, so it means here what it means to `psql`."""
    url = env.str(variable, "").strip() or default
    if not url:
        return {}
    try:
        options = conninfo_to_dict(url) if "://" in url else {}
    except psycopg.ProgrammingError:  # whose message may quote the password
        options = {}
    if "dbname" not in options:
        raise ImproperlyConfigured(f"{variable} must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    options.setdefault("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT") or CONNECT_SECONDS)
    named = {name.upper(): options.pop(name, "") for name in ("user", "password", "host", "port")}
    return {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname"), **named, "OPTIONS": options}
