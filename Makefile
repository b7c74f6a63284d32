# One command for each chore. CONTRIBUTING.md says when to use which.
.PHONY: short test long lint ci generate bench vuln

short:
	go test -short ./...

test:
	go test ./...

long:
	TEST_LONG=1 go test -timeout 30m ./...

lint:
	.ci/run lint

ci:
	.ci/run

# What is committed, but follows from the templates or the code. The picture follows from the example.
generate:
	go test ./test/scaffold -run TheExampleIs -update
	go test ./test/scaffold -run Picture -update
	go test -C test/api . -update

bench:
	go run ./test/servers run -- go run -C test/bench .

vuln:
	go run golang.org/x/vuln/cmd/govulncheck@latest ./...
