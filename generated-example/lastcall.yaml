# Settings for orders. The environment overrides them: shutdown.wait.min is
# LASTCALL_SHUTDOWN_WAIT_MIN. An unknown key fails the start.
# "scaffold dev" and the tests replace the servers' addresses with embedded ones.

shutdown:
  # A closed terminal is a stop too. Leave it off if the service uses SIGHUP itself.
  on_hangup: true
  # The whole stop, from the signal. Keep it below the platform's grace period.
  timeout: 65s
  # Callers keep a server's address for a while, so the service goes on serving them.
  # Most hear of a change within 1.5s, and Spring Cloud within 35s.
  wait:
    min: 2s # at least this long,
    quiet: 1s # then until every caller has left, and been silent for this long,
    max: 38s # but no longer than this

log:
  level: info # or debug, warn or error
  format: text # or json

admin:
  addr: ":8081" # /livez, /readyz and /metrics

telemetry:
  # Traces are exported once OTEL_EXPORTER_OTLP_ENDPOINT is set, as in http://collector:4318.
  service: "orders"

http:
  addr: ":8080" # serves the *http.ServeMux, or the http.Handler that the app provides

nacos:
  addrs: ["127.0.0.1:8848"]
  service: "orders" # the name that callers look up
  # advertise_port: 8080 # needed for a server of the app's own
  # config: {enabled: true} # lays the data id orders.yaml over this file

pool:
  biz:
    core: 8 # workers that stay when idle
    max: 64 # workers under load
    queue: 256 # tasks that may wait; a stop needs the time to finish them too
    when_full: block # or reject, or caller

kafka:
  brokers: ["127.0.0.1:9092"]
  consumer:
    orders: # reads the topic orders.placed, which has to exist
      group: "orders"
      # This has to exist too. It takes an event that is no order, or that keeps failing while others succeed.
      dead_letter_topic: orders.placed.dead

sql:
  driver: postgres
  # Give the password as LASTCALL_SQL_PASSWORD, or in the file that
  # LASTCALL_SQL_PASSWORD_FILE names.
  dsn: "postgres://orders@127.0.0.1:5432/orders"

redis:
  addrs: ["127.0.0.1:6379"] # a password goes in LASTCALL_REDIS_PASSWORD

migrate:
  # Each replica applies what is new at its start. To leave that to a deploy job, turn this off,
  # and run the same program there with LASTCALL_MIGRATE_ONLY=true.
  at_start: true

outbox:
  table: lastcall_outbox # in the service's database; it is created at the start

once:
  keep_requests: 24h # how long a caller may retry under one Idempotency-Key
  keep_messages: 192h # keep it above the topics' retention

# The service's own settings: Config in internal/orders/module.go.
app:
  work_time: 50ms # how long an order takes; raise it to see a stop in mid-work
  cache_ttl: 10m # how long Redis keeps a completed order
