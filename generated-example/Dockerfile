# go.mod takes the library from outside this directory, which the build cannot see.
# Run "GOWORK=off go mod vendor" first.
FROM golang:1.26 AS build
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -tags timetzdata -o /out/service .

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/service /service
COPY lastcall*.yaml /
USER 65532:65532
EXPOSE 8081 8080
# The exec form: under a shell, the service would never get SIGTERM.
ENTRYPOINT ["/service"]
