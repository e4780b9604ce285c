# From the top of the repository:
#   docker build -f examples/deploy/Dockerfile -t hostler .
#   docker run --stop-timeout 35 -e QUEUE_URL -e API_TOKEN -p 127.0.0.1:7420:7420 hostler
# Docker's default of 10 seconds to stop is less than drain_timeout.

FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /hostler ./cmd/hostler

# The binary is static, so this can be whichever image your jobs need.
FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/hostler hostler
COPY --from=build /hostler /usr/local/bin/hostler
COPY examples/deploy/hostler.hcl /etc/hostler/
ENV HOSTLER_CONFIG=/etc/hostler
USER 10001
WORKDIR /var/lib/hostler
EXPOSE 7420
HEALTHCHECK --timeout=10s CMD ["curl", "-fsS", "http://127.0.0.1:7420/healthz"]
# With no shell in between, the host gets the SIGTERM.
ENTRYPOINT ["hostler"]
CMD ["run"]
