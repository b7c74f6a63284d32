# The keys of migrate, outbox and once, and those for a job on one replica.
shutdown: {timeout: 40s}
nacos: {service: orders}
zookeeper: {service: orders}
client:
  billing: {registry: nacos}
pool:
  biz: {stop_timeout: 7s}
job:
  hourly: {every: 1h, every_replica: true}
  nightly: {cron: "0 0 2 ? * 5L", store: redis.cache, claim: orders nightly, claim_timeout: 30s}
kafka:
  consumer:
    orders: {topics: [orders.placed]}
sql:
  driver: postgres
  dsn: postgres://app@127.0.0.1:5432/orders
  named:
    reports: {driver: postgres, dsn: "postgres://app@127.0.0.1:5432/reports"}
migrate: {at_start: false, only: false, out_of_order: true, table: orders_versions}
outbox: {table: orders_outbox, batch: 500, poll: 2s, claim_timeout: 8s}
once: {scope: orders, keep_requests: 48h, keep_messages: 720h, wait: 1s, max_body: 1048576}
