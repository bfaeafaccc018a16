# UNTESTED: no image has been built from this file.
#
# From the repository's root:  docker build -f deploy/Dockerfile -t headrace .

FROM node:22-bookworm-slim AS node

FROM rust:1-bookworm AS build
# The console's editor and fonts come from npm.
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/headrace /usr/local/bin/

FROM debian:bookworm-slim
# curl is for the health check, and python3 for the Python nodes of a worker.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/headrace headrace \
    && install -d -m 0700 -o headrace -g headrace /var/lib/headrace
COPY --from=build /usr/local/bin/headrace /usr/local/bin/
USER 10001
WORKDIR /var/lib/headrace
VOLUME /var/lib/headrace
ENV HEADRACE_DATA=/var/lib/headrace/data HEADRACE_LISTEN=0.0.0.0:3000
EXPOSE 3000
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:3000/readyz"]
# tini reaps the processes that scripts leave behind.
ENTRYPOINT ["tini", "--", "headrace"]
CMD ["serve"]
