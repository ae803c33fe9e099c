# Plangate on PostgreSQL and Redis, with two workers. See docs/guides/deployment.md.
name: plangate

x-plangate: &plangate
  build: .
  init: true
  env_file: .env
  environment:
    DATABASE_URL: postgresql://plangate@postgres/plangate
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Put a POSTGRES_PASSWORD in .env}
    CELERY_BROKER_URL: redis://redis:6379/0
    PLANGATE_URL: ${PLANGATE_URL:-http://localhost:8000}
  volumes:
    - data:/data

x-running: &running
  <<: *plangate
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: plangate
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # By TCP: while the image makes its first database, it answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, plangate]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it holds nothing that cannot be lost
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 12

  migrate:
    <<: *plangate
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  serve:
    <<: *running
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      # Never through a proxy that .env names for the tools.
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz', timeout=14, trust_env=False).raise_for_status()"]
      interval: 10s
      timeout: 15s
      start_period: 30s

  worker:
    <<: *running
    command: [worker]
    stop_grace_period: 16m # a step's default timeout, and a minute. A call that is cut off is in doubt
    deploy:
      replicas: 2

volumes:
  data:
  postgres:
