version: 1
kafka:
  messages:
    - {topic: orders.placed, key: '${key}', value: '{"id":"${id}"}'}
handled:
  sql: SELECT item, 1, repeats FROM completions
order:
  sql: SELECT item FROM completions ORDER BY done_at
