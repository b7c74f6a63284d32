# The keys of log, telemetry, dubbo and the settings in Nacos.
shutdown: {timeout: 40s}
log: {level: warn, format: json}
admin: {check_timeout: 2s}
telemetry: {service: orders, flush_timeout: 2s}
nacos:
  service: orders
  config: {enabled: false, optional: true, name: orders, extension: yaml, group: SHOP, namespace: prod, shared: [common.yaml]}
zookeeper: {service: orders}
dubbo:
  register: false
  register_mode: instance
  application: stock
  version: 1.0.0
  group: shop
  weight: 50
  advertise_port: 50051
  stop_timeout: 2s
  services:
    shop.v1.Stock: {interface: com.example.Stock, version: 2.0.0, group: "", weight: 10, hidden: true}
client:
  billing: {registry: dubbo, service: "shop/com.example.Billing:1.0.0"}
pool:
  biz: {stop_timeout: 7s}
job:
  hourly: {every: 1h}
  nightly: {cron: "0 0 2 * * *"}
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
