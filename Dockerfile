ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY . .
RUN cmake --preset release -DROARKV_TESTS=OFF && cmake --build build/release \
    && cmake --install build/release --strip --prefix /installed

FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends \
        libcurl4 libfmt9 libhwy1 liblzf1 libjemalloc2 libspdlog1.10 libxxhash0 libzstd1 \
        libhiredis0.14 liblua5.1-0 libssl3 libsystemd0 redis-tools \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 999 --no-create-home roarkv && install -d -o roarkv /data
COPY --from=build /installed /usr/local
USER 999
WORKDIR /data
VOLUME /data
EXPOSE 6379
# A server that asks for its password is up, and one that is loading is not yet.
HEALTHCHECK --interval=10s --start-period=5m CMD redis-cli PING | grep -Eq '^(PONG|NOAUTH)'
ENTRYPOINT ["roarkv-server", "--bind", "* -::*", "--dir", "/data"]
