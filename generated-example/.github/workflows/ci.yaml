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

  drill:
    # Lastcall is not a published module. Set this variable to the OWNER/NAME of your copy of its repository.
    if: vars.LASTCALL_REPOSITORY != ''
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          path: service
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.LASTCALL_REPOSITORY }}
          token: ${{ secrets.LASTCALL_TOKEN || github.token }} # for a private one
          path: lastcall
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: Have the tests run on PostgreSQL, and never on SQLite
        run: sudo apt-get update && sudo apt-get install -y postgresql && echo DEVSTACK_SQL_DRIVER=postgres >> "$GITHUB_ENV"
      - run: go install -C lastcall ./cmd/scaffold
      - run: scaffold drill service --quick --html drill.html --junit drill.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: drill
          path: drill.*
