name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # vulnerabilities are published without a push

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: golang:1.26 # .ci/run needs Debian, and root
    timeout-minutes: 70
    strategy:
      fail-fast: false
      matrix:
        step: [lint, api, embedded, real, kafka]
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: apt-get update -qq && apt-get install -y -qq bzip2 default-jdk-headless maven npm
      - uses: mamba-org/setup-micromamba@v2
      - uses: dtolnay/rust-toolchain@stable
        if: matrix.step == 'real'
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache
            /go/pkg/mod
          key: ${{ matrix.step }}-${{ hashFiles('go.sum', 'test/servers/realserver/*.go') }}
          restore-keys: ${{ matrix.step }}-
      - run: .ci/run ${{ matrix.step }}

  vulnerabilities:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make vuln
