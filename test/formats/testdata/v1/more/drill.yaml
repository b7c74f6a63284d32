version: 1
kafka:
  messages:
    - topic: payments
      value: hello
      handled: false
settings:
  job.nightly.at_start: true
