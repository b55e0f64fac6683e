# The demo's system in containers. docs/deployment.md says what to change for a real mailbox.
name: henshin

x-henshin: &henshin
  image: henshin:local
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *henshin
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    setup: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8300/readyz')"]
    interval: 10s
    start_period: 60s

x-settings: &settings
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-http://jaeger:4318}
  HENSHIN_PUBLIC_URL: ${HENSHIN_PUBLIC_URL:-http://127.0.0.1:8300}
  HENSHIN_CONSOLE_URL: ${HENSHIN_CONSOLE_URL:-http://127.0.0.1:8303}

x-mail: &mail
  HENSHIN_MAIL_CA_FILE: ${HENSHIN_MAIL_CA_FILE:+/etc/henshin/ca.pem}

x-inbox: &inbox
  HENSHIN_INBOX_URL: ${HENSHIN_INBOX_URL:-mailpit+http://inbox:8025}

x-outbox: &outbox
  HENSHIN_SMTP_URL: ${HENSHIN_SMTP_URL:-smtp://outbox:1025}
  HENSHIN_SENT_URL: ${HENSHIN_SENT_URL:-mailpit+http://outbox:8025}

x-model: &model
  HENSHIN_MODEL: ${HENSHIN_MODEL:-local}
  HENSHIN_MODEL_URL: ${HENSHIN_MODEL_URL:-}
  HENSHIN_CASCADE: ${HENSHIN_CASCADE:-}
  HENSHIN_JUDGE: ${HENSHIN_JUDGE:-}
  HENSHIN_EMBEDDINGS: ${HENSHIN_EMBEDDINGS:-}
  GOOGLE_APPLICATION_CREDENTIALS: ${GOOGLE_APPLICATION_CREDENTIALS:+/etc/henshin/google.json}
  # Without a value, a variable is passed on only where it is set. These clients take an empty one for a value.
  GEMINI_API_KEY:
  GOOGLE_API_KEY:
  GOOGLE_GENAI_API_VERSION:
  GOOGLE_CLOUD_PROJECT:
  GOOGLE_CLOUD_LOCATION:
  ANTHROPIC_API_KEY:
  OPENAI_API_KEY:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:

x-slack: &slack
  SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:-}
  HENSHIN_SLACK_CHANNEL: ${HENSHIN_SLACK_CHANNEL:-}
  HENSHIN_SLACK_URL: ${HENSHIN_SLACK_URL:-}

# Settings whose names you choose have files of their own, so that each reaches only those who need it.
x-files:
  - &mailboxes {path: mailboxes.env, required: false}
  - &sources {path: sources.env, required: false}
  - &playbook ${HENSHIN_PLAYBOOK:-./infra/henshin_cli/sample/playbook}:/playbook:ro
  - &ca ${HENSHIN_MAIL_CA_FILE:-/dev/null}:/etc/henshin/ca.pem:ro
  - &google ${GOOGLE_APPLICATION_CREDENTIALS:-/dev/null}:/etc/henshin/google.json:ro

x-mailpit: &mailpit
  image: axllent/mailpit:v1.30.6
  restart: unless-stopped
  # By default Mailpit deletes all but the newest 500 mails.
  command: [--database, /data/mailpit.db, --max, "0", --disable-version-check, --smtp-disable-rdns]
  healthcheck:
    test: [CMD, /mailpit, readyz]
    interval: 5s

services:
  nats:
    image: nats:2.12.8-alpine
    restart: unless-stopped
    command: [--config, /etc/henshin/nats.conf, --http_port, "8222"]
    environment:
      NATS_LISTEN: '"0.0.0.0:4222"'
      NATS_STORE: '"/data"'
      NATS_OPERATOR: '"${NATS_OPERATOR:-demo-operator}"'
      NATS_INGEST: '"${NATS_INGEST:-demo-ingest}"'
      NATS_DECISION_AGENT: '"${NATS_DECISION_AGENT:-demo-decision-agent}"'
      NATS_EXECUTOR: '"${NATS_EXECUTOR:-demo-executor}"'
      NATS_APPROVAL: '"${NATS_APPROVAL:-demo-approval}"'
      NATS_NOTIFIER: '"${NATS_NOTIFIER:-demo-notifier}"'
    volumes:
      - nats:/data
      - ./infra/deploy/nats.conf:/etc/henshin/nats.conf:ro
      - ./infra/deploy/users.conf:/etc/henshin/users.conf:ro
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 5s

  inbox:
    <<: *mailpit
    ports: ["127.0.0.1:1025:1025", "127.0.0.1:8025:8025"]
    volumes: ["inbox:/data"]

  outbox:
    <<: *mailpit
    ports: ["127.0.0.1:8026:8025"]
    volumes: ["outbox:/data"]

  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    restart: unless-stopped
    command: [--memory.max-traces=10000]
    environment:
      COLLECTOR_OTLP_HTTP_HOST_PORT: 0.0.0.0:4318
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:14269/"]
      interval: 5s

  # Also the operator's command line: docker compose run --rm setup cases
  setup:
    <<: *henshin
    pull_policy: build
    build: {context: ., dockerfile: infra/deploy/Dockerfile}
    command: [setup]
    depends_on:
      nats: {condition: service_healthy}
    working_dir: /files
    env_file: [*mailboxes, *sources]
    environment:
      <<: [*settings, *mail, *inbox, *outbox, *model, *slack]
      HENSHIN_NATS_URL: nats://operator:${NATS_OPERATOR:-demo-operator}@nats:4222
      HENSHIN_REPLICAS: ${HENSHIN_REPLICAS:-}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:-}
    volumes:
      # `playbook pull` writes to it.
      - ${HENSHIN_PLAYBOOK:-./infra/henshin_cli/sample/playbook}:/playbook
      - files:/files
      - models:/models
      - *ca
      - *google
      - signing-key:/data/keys/signing
      - trusted-keys:/data/keys/trusted
      - links-key:/data/keys/links
      - mailbox-key:/data/keys/mailbox

  sample-mail:
    <<: *henshin
    command: [submit, /mail]
    depends_on:
      ingest: {condition: service_healthy}
    deploy:
      replicas: ${HENSHIN_SAMPLE_MAIL:-1}
    environment:
      HENSHIN_NATS_URL: nats://operator:${NATS_OPERATOR:-demo-operator}@nats:4222
    volumes: ["./infra/henshin_cli/sample/mail:/mail:ro"]

  ingest:
    <<: *service
    command: [serve, ingest]
    env_file: [*mailboxes]
    environment:
      <<: [*settings, *mail, *inbox]
      HENSHIN_NATS_URL: nats://ingest:${NATS_INGEST:-demo-ingest}@nats:4222
      HENSHIN_SENT_URL: ${HENSHIN_SENT_URL:-}
      HENSHIN_WEBHOOK_SECRET: ${HENSHIN_WEBHOOK_SECRET:-}
    ports: ["127.0.0.1:8300:8300"]
    volumes: [*ca, "links-key:/data/keys/links:ro", "mailbox-key:/data/keys/mailbox"]

  decision-agent:
    <<: *service
    command: [serve, decision-agent]
    env_file: [*sources]
    environment:
      <<: [*settings, *model]
      HENSHIN_NATS_URL: nats://decision-agent:${NATS_DECISION_AGENT:-demo-decision-agent}@nats:4222
    volumes: [*playbook, *google, "decision-agent:/data", "models:/models"]

  executor:
    <<: *service
    command: [serve, executor]
    env_file: [*mailboxes, *sources]
    environment:
      <<: [*settings, *mail, *outbox]
      HENSHIN_NATS_URL: nats://executor:${NATS_EXECUTOR:-demo-executor}@nats:4222
    volumes: [*playbook, *ca, "trusted-keys:/data/keys/trusted:ro", "links-key:/data/keys/links:ro", "mailbox-key:/data/keys/mailbox"]

  approval:
    <<: *service
    command: [serve, approval]
    environment:
      <<: [*settings, *slack]
      HENSHIN_NATS_URL: nats://approval:${NATS_APPROVAL:-demo-approval}@nats:4222
      HENSHIN_JAEGER_URL: ${HENSHIN_JAEGER_URL:-http://127.0.0.1:16686}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:-}
    ports: ["127.0.0.1:8303:8300"]
    volumes: ["approval:/data", "signing-key:/data/keys/signing:ro"]

  notifier:
    <<: *service
    command: [serve, notifier]
    environment:
      <<: [*settings, *slack]
      HENSHIN_NATS_URL: nats://notifier:${NATS_NOTIFIER:-demo-notifier}@nats:4222
      HENSHIN_NOTIFY_URL: ${HENSHIN_NOTIFY_URL:-}

volumes:
  nats:
  inbox:
  outbox:
  decision-agent:
  approval:
  signing-key:
  trusted-keys:
  links-key:
  mailbox-key:
  files:
  models:
