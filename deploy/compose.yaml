# UNTESTED: `docker compose config` accepts this file, but it has never been run.
#
# One server with its metadata in PostgreSQL, and optionally a worker. Put ADMIN_PASSWORD and
# POSTGRES_PASSWORD (letters and digits, as it goes into a URL) into deploy/.env, then:
#
#   docker compose -f deploy/compose.yaml up --detach --build
#
# For the worker, create the group `private` and a token for it, add that as WORKER_TOKEN, and
# repeat the command with `--profile worker` before `up`.

name: headrace

services:
  server:
    image: headrace
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      HEADRACE_ADMIN_PASSWORD: ${ADMIN_PASSWORD:?choose one in deploy/.env}
      HEADRACE_DATABASE_URL: postgres://headrace:${POSTGRES_PASSWORD:?choose one in deploy/.env}@postgres/headrace
      HEADRACE_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:3000}
      HEADRACE_LOG_FORMAT: json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - server:/var/lib/headrace
    networks: [default, metadata]
    depends_on:
      postgres:
        condition: service_healthy
    # Longer than --shutdown-timeout, and the last requests after it.
    stop_grace_period: 60s
    restart: unless-stopped

  worker:
    profiles: [worker]
    image: headrace
    pull_policy: never
    command: [worker, --group, private, --slots, "4", --work-dir, /var/lib/headrace/work]
    environment:
      HEADRACE_URL: http://server:3000
      HEADRACE_WORKER_TOKEN: ${WORKER_TOKEN:-}
      HEADRACE_LOG_FORMAT: json
    healthcheck:
      disable: true
    depends_on:
      server:
        condition: service_healthy
    # Jobs that are still running then are retried elsewhere.
    stop_grace_period: 15m
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: headrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [metadata]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, headrace]
      interval: 5s
    restart: unless-stopped

networks:
  metadata:
    internal: true

volumes:
  server:
  postgres:
