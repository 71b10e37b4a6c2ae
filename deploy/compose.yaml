# A whole fleet on one machine. It needs a .env beside it: see .env.example and docs/operating/deploy.md.
name: slipway

x-settings: &settings
  SLIPWAY_AMQP_URL: amqp://slipway:${STACK_PASSWORD:?set it in deploy/.env}@rabbitmq:5672
  SLIPWAY_REDIS_URL: redis://:${STACK_PASSWORD}@redis:6379
  SLIPWAY_ARTIFACTS_URL: s3://slipway/artifacts
  SLIPWAY_METRICS_ADDR: 0.0.0.0:9464
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: slipway
  AWS_SECRET_ACCESS_KEY: ${STACK_PASSWORD}

x-slipway: &slipway
  image: ${STACK_IMAGE:-slipway}
  # The image is your own build: a registry's of that name would be a stranger's.
  pull_policy: never
  # Something must reap the processes that git leaves behind.
  init: true
  read_only: true
  tmpfs: [/tmp]
  # Unnamed, so that each container has its own.
  volumes: [/var/cache/slipway]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *settings
  depends_on: [rabbitmq, redis, s3]

x-service: &service
  <<: *slipway
  restart: unless-stopped
  # The drain's 25 s, and 14 s to hand jobs back and delete sandboxes.
  stop_grace_period: 45s
  healthcheck:
    # The image has no HTTP client.
    test:
      - CMD
      - bash
      - -c
      - >-
        exec 3<>"/dev/tcp/127.0.0.1/$${SLIPWAY_METRICS_ADDR##*:}"
        && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
        && read -r _ status _ <&3 && ((status == 200))
    interval: 5s
    start_period: 2m

services:
  worker:
    <<: *service
    command: [worker, "--sandboxes=${SLIPWAY_SANDBOX:?set it in deploy/.env}"]
    env_file: .env
    deploy:
      replicas: ${WORKERS:-2}

  collector:
    <<: *service
    command: [collector]
    environment:
      <<: *settings
      SLIPWAY_EXPORT_ROOT: /exports
    volumes: [/var/cache/slipway, "exports:/exports"]

  # docker compose run --rm producer status
  producer:
    <<: *slipway
    profiles: [tools]
    entrypoint: [producer]
    command: [--help]
    env_file: .env
    environment:
      <<: *settings
      SLIPWAY_LOG_FORMAT: text

  rabbitmq:
    image: rabbitmq:4.2
    restart: unless-stopped
    # Its data is filed under its host name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: slipway
      RABBITMQ_DEFAULT_PASS: ${STACK_PASSWORD}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: redis-server --appendonly yes --maxmemory-policy noeviction --requirepass ${STACK_PASSWORD}
    volumes: ["redis:/data"]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    # Only S3 asks for a key, so the other parts stay on loopback. The first write makes the bucket.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -volume.max=0 -master.volumeSizeLimitMB=256 -master.telemetry=false
    environment:
      AWS_ACCESS_KEY_ID: slipway
      AWS_SECRET_ACCESS_KEY: ${STACK_PASSWORD}
    volumes: ["s3:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${STACK_PASSWORD}
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/slipway.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  exports:
  rabbitmq:
  redis:
  s3:
  prometheus:
  grafana:
