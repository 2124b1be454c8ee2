# Redis and workers for a team. See docs/operations.md.
#
#   export REDIS_PASSWORD=$(openssl rand -hex 24)   # keep it, for example in .env
#   docker compose up --detach --scale worker=3
name: contemplator

services:
  redis:
    image: redis:7.4-alpine
    user: redis
    # The password goes in through stdin, so that no process list shows it.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<EOF
        requirepass "$$REDISCLI_AUTH"
        dir /data
        save ""
        appendonly yes
        appendfsync always
        maxmemory-policy noeviction
        slowlog-log-slower-than -1
        EOF
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD to letters and digits, for example from openssl rand -hex 24}
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      timeout: 3s
      retries: 60
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  worker:
    build:
      context: .
      dockerfile: workers/Dockerfile
    # The port is open to the project's own network, for Prometheus, and is not published.
    command: [worker, --host, 0.0.0.0, --port, "9464"]
    # Any provider's keys, and any setting, can go in .env.
    env_file:
      - path: .env
        required: false
    environment:
      CONTEMPLATOR_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379
      CONTEMPLATOR_ARCHIVE_DIR: /archive
      # These are also passed on from the shell, where they are set.
      CONTEMPLATOR_KEY_PREFIX:
      CONTEMPLATOR_DAILY_TOKEN_BUDGET:
      CONTEMPLATOR_MAX_CONCURRENT_CALLS:
      CONTEMPLATOR_ARCHIVE_AFTER_DAYS:
      CONTEMPLATOR_API_BASE:
      CONTEMPLATOR_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
      OPENAI_API_KEY:
      OPENROUTER_API_KEY:
    volumes:
      - archive:/archive
    depends_on:
      redis:
        condition: service_healthy
    deploy:
      replicas: 2
    init: true
    stop_grace_period: 35s
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

volumes:
  redis:
  archive:
