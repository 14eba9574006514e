ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY . .
RUN cmake --preset release && cmake --build build/release \
    && cmake --install build/release --component programs --strip --prefix /installed

FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends \
        ca-certificates curl libcctz2 libcsv3 libcurl4 libfmt9 libhwy1 libjemalloc2 liblzf1 libsimdjson14 \
        libspdlog1.10-fmt9 libssl3 libsystemd0 libutf8proc2 libxxhash0 libzstd1 redis-tools tzdata zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 999 --no-create-home roarkv && install -d -o roarkv /data
COPY --from=build /installed /usr/local
USER 999
WORKDIR /data
VOLUME /data
EXPOSE 6379
# The server answers /ready on this socket, whatever its ports, TLS and passwords are. /dev/shm can
# be written even when the root file system is read-only.
ENV ROARKV_HEALTH_SOCKET=/dev/shm/roarkv-health.sock
HEALTHCHECK --interval=10s --start-period=5m \
    CMD curl -fsS --noproxy '*' --unix-socket "$ROARKV_HEALTH_SOCKET" http://localhost/ready || exit 1
ENTRYPOINT ["roarkv-server", "--bind", "* -::*", "--dir", "/data"]
