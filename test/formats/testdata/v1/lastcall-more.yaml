# The keys of this version that lastcall.yaml lacks.
shutdown: {timeout: 40s, on_hangup: true}
nacos: {service: orders, context_path: /registry}
zookeeper: {service: orders}
client:
  billing: {registry: nacos}
pool:
  biz: {stop_timeout: 7s}
job:
  hourly: {every: 1h}
  nightly: {every: 24h}
kafka:
  create_topics: true
  producer: {idempotent: false}
  consumer:
    orders: {topics: [orders.placed], dead_letter_after: 1h, rebalance: both}
  named:
    audit: {brokers: ["127.0.0.1:9192"]}
sql:
  driver: postgres
  dsn: postgres://app@127.0.0.1:5432/orders
  named:
    reports: {driver: postgres, dsn: "postgres://app@127.0.0.1:5432/reports"}
redis:
  named:
    cache: {addrs: ["127.0.0.1:7000"]}
