"""Where AgentGate is, and how it reaches PostgreSQL and Redis."""

import re
from urllib.parse import urlsplit

from agentgate.settings.environment import address, database, env

SECRET_KEY = env.str("AGENTGATE_SECRET_KEY", "").strip()
AGENTGATE_URL = address("AGENTGATE_URL", "http://127.0.0.1:8000", "http", "https").rstrip("/")
ALLOWED_HOSTS = [urlsplit(AGENTGATE_URL).hostname, "127.0.0.1", "localhost"]

NO_DATABASE = "postgresql:///agentgate?host=/AgentGate-is-not-running"  # so never some other program's
DATABASES = {"default": database("DATABASE_URL", NO_DATABASE)}
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True, "DISABLE_SERVER_SIDE_CURSORS": True}
AGENTGATE_OWNER_DATABASE = database("AGENTGATE_OWNER_DATABASE_URL")

REDIS_URL = address("REDIS_URL", "redis://127.0.0.1:6379", "redis", "rediss", "unix")
if REDIS_URL.startswith("rediss:") and "ssl_cert_reqs=" not in REDIS_URL:  # Celery would accept any certificate
    REDIS_URL += f"{'&' if '?' in REDIS_URL else '?'}ssl_cert_reqs=required"
# redis-py and Celery spell a Unix socket differently.
CELERY_BROKER_URL = re.sub("^unix://", "redis+socket://", REDIS_URL)
