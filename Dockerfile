# The last stage is the relay. selfhost/compose.yaml puts TLS and backups around it.

# With the Caddyfile built in, so that `up --build` applies a change to it.
FROM caddy:2 AS caddy
COPY --chmod=644 Caddyfile /etc/caddy/Caddyfile

FROM litestream/litestream:0.5.16 AS litestream

FROM python:3.13-slim AS build
COPY . /src
RUN bash /src/deploy/build-venv.sh /opt/knoot

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin knoot \
    && install -d -o knoot -g knoot -m 700 /data
COPY --from=litestream /usr/local/bin/litestream /usr/local/bin/litestream
COPY --from=build /opt/knoot /opt/knoot
COPY --chmod=755 selfhost/entrypoint.sh /opt/knoot/bin/entrypoint
COPY --chmod=755 selfhost/prepare-backups.sh /opt/knoot/bin/prepare-backups
ENV PATH=/opt/knoot/bin:$PATH \
    KNOOT_HOME=/data \
    KNOOT_DB=/data/relay.db \
    KNOOT_REGISTRATION=first
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 7420
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:7420/readyz')"]
ENTRYPOINT ["entrypoint"]
CMD ["relay", "--listen", "0.0.0.0:7420"]
