# One container for each role, each with only its own keys. docs/containers.md says how to start it.
name: agentgate

x-settings: &settings
  AGENTGATE_URL: ${AGENTGATE_URL:-http://127.0.0.1:8000}
  AGENTGATE_EMAIL_URL: ${AGENTGATE_EMAIL_URL:-}
  DATABASE_URL: postgresql://agentgate_app:${APP_PASSWORD:?set it in .env}@postgres/agentgate
  REDIS_URL: redis://redis:6379
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  AGENTGATE_PAYLOAD_KEY_FILE: /run/secrets/payload

x-owner: &owner
  AGENTGATE_OWNER_DATABASE_URL: postgresql://agentgate_owner:${OWNER_PASSWORD:?set it in .env}@postgres/agentgate

x-container: &container
  image: agentgate
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["artifacts:/var/lib/agentgate/artifacts"]

x-role: &role
  <<: *container
  restart: unless-stopped
  stop_grace_period: 70s # longer than a lease, so that calls in flight finish
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  web:
    <<: *role
    command: [web, --host, 0.0.0.0, --processes, "2"]
    ports: ["127.0.0.1:8000:8000"]
    secrets: [secret, payload, sealing, verifying]
    environment:
      <<: *settings
      AGENTGATE_METRICS_TOKEN: ${AGENTGATE_METRICS_TOKEN:-}
      AGENTGATE_MODEL: ${AGENTGATE_MODEL:-}
      AGENTGATE_SECRET_KEY_FILE: /run/secrets/secret
      AGENTGATE_SEALING_KEY_FILE: /run/secrets/sealing
      AGENTGATE_VERIFYING_KEY_FILE: /run/secrets/verifying
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *role
    command: [worker]
    deploy: {replicas: 2}
    secrets: [payload, sealing, opening]
    environment:
      <<: *settings
      AGENTGATE_SEALING_KEY_FILE: /run/secrets/sealing
      AGENTGATE_OPENING_KEY_FILE: /run/secrets/opening

  planner:
    <<: *role
    command: [worker, --queue, planner]
    secrets: [payload]
    env_file: [{path: model.env, required: false}]
    environment: *settings

  scheduler:
    <<: *role
    command: [scheduler]
    secrets: [payload, sealing, signing, verifying]
    environment:
      <<: *settings
      AGENTGATE_SEALING_KEY_FILE: /run/secrets/sealing
      AGENTGATE_SIGNING_KEY_FILE: /run/secrets/signing
      AGENTGATE_VERIFYING_KEY_FILE: /run/secrets/verifying

  migrate:
    <<: *container
    command: [migrate, --skip-checks]
    secrets: [payload]
    environment:
      <<: [*settings, *owner]
    depends_on:
      postgres: {condition: service_healthy}

  # For one command at a time, with every key: docker compose run --rm admin doctor
  admin:
    <<: *container
    profiles: [admin]
    command: [doctor]
    secrets: [secret, payload, sealing, opening, signing, verifying]
    environment:
      <<: [*settings, *owner]
      AGENTGATE_SECRET_KEY_FILE: /run/secrets/secret
      AGENTGATE_SEALING_KEY_FILE: /run/secrets/sealing
      AGENTGATE_OPENING_KEY_FILE: /run/secrets/opening
      AGENTGATE_SIGNING_KEY_FILE: /run/secrets/signing
      AGENTGATE_VERIFYING_KEY_FILE: /run/secrets/verifying
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, --jit=off, --log_min_error_statement=panic, --log_error_verbosity=terse]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?set it in .env}
      APP_PASSWORD: ${APP_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./scripts/database.sql:/docker-entrypoint-initdb.d/database.sql:ro
    healthcheck: # by TCP, which is closed while the image sets the database up
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""]

secrets:
  secret: {file: keys/secret.key}
  payload: {file: keys/payload.key}
  sealing: {file: keys/sealing.key}
  opening: {file: keys/opening.key}
  signing: {file: keys/signing.key}
  verifying: {file: keys/verifying.key}

volumes:
  postgres:
  artifacts:
