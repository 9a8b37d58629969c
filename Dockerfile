FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
# With cgo, signatures are checked by libsecp256k1, which is several times as fast.
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=1 go build -o /out/safe4 \
    -ldflags "-s -w -X github.com/caddyserver/caddy/v2.CustomVersion=safe4-${VERSION}" ./cmd/safe4
# A mirror of huggingface.co, if you need one.
ARG HF_ENDPOINT
RUN XDG_CACHE_HOME=/out/cache /out/safe4 model pull

FROM debian:trixie-slim
# curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 safe4 \
    && useradd --uid 10001 --gid 10001 --home-dir /data --shell /usr/sbin/nologin safe4 \
    && install --directory --owner safe4 --group safe4 --mode 0700 /data
COPY --from=build /out/cache /opt/cache
COPY --from=build /out/safe4 /usr/local/bin/safe4
COPY LICENSE NOTICE* /usr/share/doc/safe4/
# The data folder is /data/safe4. The model is found with no setting and no network.
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data/config XDG_CACHE_HOME=/opt/cache HF_HUB_OFFLINE=1
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8402 8403
ENTRYPOINT ["safe4"]
CMD ["run", "--config", "/etc/safe4/Caddyfile"]
