# What "scaffold drill" sends while it restarts the service, and how it checks the work.
# ${id} becomes a number that is new for each request or message. Without a handled
# query, the drill sees failed requests, but not whether accepted work was done.
version: 1

# How long callers take to hear that a replica has left. Without --quick, some also keep a cache.
# Most hear of a change within 1.5s, and Spring Cloud within 35s.
caller_lag: 1.5s

settings:
  kafka.create_topics: true # for the dead letters, on a real Kafka

http:
  rate: 50 # a second, over all replicas
  requests:
    - method: POST
      path: /orders
      headers:
        Content-Type: application/json
        Idempotency-Key: '${id}'
      body: '{"item":"${id}","quantity":1}'
      status: 202

kafka:
  rate: 50
  messages:
    - topic: orders.placed
      key: '${key}' # a few in a row share one
      value: '{"id":"${id}","item":"${id}","quantity":1}'

# The ids whose work is done, how many times it was done, and how many times it came again and changed nothing.
handled:
  sql: >-
    SELECT c.item, 1, COALESCE(r.repeats, 0) FROM completions c
    LEFT JOIN (SELECT label, repeats FROM lastcall_once WHERE repeats > 0) r ON r.label = c.order_id

# The ids as they were handled. Messages with one key must keep their order.
order:
  sql: SELECT item FROM completions ORDER BY done_at

# Each of these must find no rows.
never:
  an order completed twice:
    sql: SELECT order_id FROM completions GROUP BY order_id HAVING count(*) > 1
  an order half written:
    sql: >-
      SELECT o.id FROM orders o LEFT JOIN (SELECT DISTINCT order_id FROM completions) c ON c.order_id = o.id
      WHERE (o.status = 'completed') <> (c.order_id IS NOT NULL)
