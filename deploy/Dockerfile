# From the repository's root: docker build -f deploy/Dockerfile -t slipway .
ARG BUILDER_IMAGE=rust:1.95-slim-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILDER_IMAGE} AS builder
ARG PROFILE=release
WORKDIR /src
COPY . .
# A builder that brings the binaries in /out/bin compiles nothing.
RUN test -d /out/bin || for crate in producer worker; do \
        cargo install --locked --profile "$PROFILE" --path "$crate" --root /out --target-dir /tmp/target || exit; \
    done; \
    rm -rf /tmp/target

FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 slipway \
    && useradd --uid 10001 --gid 10001 --no-log-init slipway \
    && install -d -o slipway -g slipway /home/slipway /var/cache/slipway /exports
COPY LICENSE NOTICE /usr/share/doc/slipway/
COPY --from=builder /out/bin/producer /out/bin/worker /out/bin/collector /usr/local/bin/
RUN ln -s producer /usr/local/bin/slipway && ln -s worker /usr/local/bin/slipway-worker \
    && ln -s collector /usr/local/bin/slipway-collector

ENV HOME=/home/slipway SLIPWAY_CACHE_DIR=/var/cache/slipway SLIPWAY_LOG_FORMAT=json
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /home/slipway
CMD ["worker"]
