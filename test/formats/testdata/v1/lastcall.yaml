# Every key of this version.
shutdown:
  timeout: 40s
  wait: {min: 3s, quiet: 2s, max: 12s}
  report: report.json
  summary: summary.txt
startup: {timeout: 90s}
admin:
  addr: 127.0.0.1:8181
  token: secret
  pprof: true
  tls: {enabled: true, ca_file: ca.pem, cert_file: cert.pem, key_file: key.pem, server_name: localhost}
http:
  addr: 127.0.0.1:8180
  read_header_timeout: 5s
  read_timeout: 30s
  write_timeout: 45s
  idle_timeout: 3m
  probe_paths: [/ping]
  tls: {cert_file: cert.pem, key_file: key.pem}
grpc:
  addr: 127.0.0.1:9190
  reflection: true
  tls: {cert_file: cert.pem, key_file: key.pem}
nacos:
  addrs: ["127.0.0.1:8848", "127.0.0.1:8858"]
  username: app
  password: secret
  tls: {enabled: true}
  timeout: 4s
  stop_timeout: 2s
  register: true
  service: orders
  namespace: staging
  group: shop
  cluster: east
  weight: 2.5
  metadata: {zone: a}
  server: http
  advertise_ip: 127.0.0.2
  advertise_port: 80
zookeeper:
  addrs: ["127.0.0.1:2181"]
  username: app
  password: secret
  tls: {enabled: true}
  timeout: 4s
  session_timeout: 20s
  stop_timeout: 2s
  root: /shop
  register: true
  service: orders
  weight: 2.5
  metadata: {zone: a}
  server: http
  advertise_ip: 127.0.0.2
  advertise_port: 80
client:
  billing:
    service: billing-v2
    registry: nacos
    addrs: ["127.0.0.1:8280"]
    retries: 1
    idempotent_methods: [billing.v1.Billing/Get]
    warmup: 1m
    connect_timeout: 1s
    tls: {server_name: billing}
pool:
  biz: {core: 4, max: 16, queue: 0, when_full: caller, stop_timeout: 7s}
job:
  hourly: {enabled: true, every: 1h, at_start: true, stop_timeout: 6s}
  nightly: {cron: "30 2 * * *"}
kafka:
  brokers: ["127.0.0.1:9092"]
  client_id: orders
  version: 3.6.0
  start_timeout: 20s
  sasl: {mechanism: scram-sha-512, username: app, password: secret}
  tls: {enabled: true}
  producer: {buffer: 500, retry_for: 10s, compression: zstd}
  consumer:
    orders:
      group: shop
      topics: [orders.placed]
      start_at: newest
      buffer: 64
      backoff: 50ms
      max_backoff: 5s
      dead_letter_topic: orders.dead
      attempts: 9
      commit_interval: 2s
      heartbeat: 1s
      session_timeout: 20s
      rebalance_timeout: 2m
sql:
  driver: postgres
  dsn: postgres://app@127.0.0.1:5432/orders
  password: secret
  tls: {enabled: true}
  max_open: 5
  max_idle_time: 1m
  max_lifetime: 1h
  start_timeout: 20s
  named:
    reports: {driver: postgres, dsn: "postgres://app@127.0.0.1:5432/reports"}
redis:
  addrs: ["127.0.0.1:26379"]
  sentinel: {master: main, username: watcher, password: secret}
  username: app
  password: secret
  db: 2
  tls: {enabled: true}
  pool_size: 8
  start_timeout: 20s
  named:
    cache: {addrs: ["127.0.0.1:7000"], cluster: true}
