name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26" # its latest patch
      - name: Have the tests run on PostgreSQL, and never on SQLite
        run: sudo apt-get update && sudo apt-get install -y postgresql && echo DEVSTACK_SQL_DRIVER=postgres >> "$GITHUB_ENV"
      - run: go vet ./...
      - run: go test -race ./... # fails too if stop-plan.json is stale
      - run: docker build .
