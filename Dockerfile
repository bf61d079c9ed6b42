FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /accelproxy ./cmd/accelproxy

FROM debian:bookworm-slim
# With the locales and ICU, the node orders text itself where the source runs on the same Debian release.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libicu72 libstdc++6 locales-all tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 6432 accelproxy && install -d -o accelproxy /data
COPY --from=build /accelproxy /usr/local/bin/accelproxy
USER 6432
# The console stays on the container's loopback until ACCELPROXY_HTTP and ACCELPROXY_HTTP_PASSWORD are set.
# Clients need access rules: set ACCELPROXY_HBA, or let the service role read pg_hba_file_rules.
ENV ACCELPROXY_DATA=/data ACCELPROXY_LISTEN=0.0.0.0:6432
VOLUME /data
EXPOSE 6432 8432
ENTRYPOINT ["accelproxy"]
CMD ["serve"]
