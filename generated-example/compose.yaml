# orders with real servers, for a laptop: docker compose up --build
name: "orders"

services:
  app:
    build: .
    stop_grace_period: 70s # above shutdown.timeout; Docker's default is 10s
    ports:
      - "127.0.0.1:8081:8081"
      - "127.0.0.1:8080:8080"
    environment:
      LASTCALL_NACOS_ADDRS: "nacos:8848"
      LASTCALL_KAFKA_BROKERS: "kafka:9092"
      LASTCALL_SQL_DSN: "postgres://orders@postgres:5432/orders"
      LASTCALL_REDIS_ADDRS: "redis:6379"
      LASTCALL_KAFKA_CREATE_TOPICS: "true"
      LASTCALL_SQL_PASSWORD: laptop-only
    depends_on:
      nacos: {condition: service_healthy}
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  nacos:
    image: nacos/nacos-server:v2.5.1
    environment: {MODE: standalone}
    healthcheck:
      test: ["CMD", "curl", "-f", "http://127.0.0.1:8848/nacos/v1/console/health/readiness"]
      interval: 5s
      retries: 30

  kafka:
    image: apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_NUM_PARTITIONS: "4"
    healthcheck:
      test: ["CMD", "/opt/kafka/bin/kafka-topics.sh", "--bootstrap-server", "127.0.0.1:9092", "--list"]
      interval: 10s
      retries: 30

  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: "orders", POSTGRES_DB: "orders", POSTGRES_PASSWORD: laptop-only}
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1"]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 2s
      retries: 30
