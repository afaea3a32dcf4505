# Build with: podman build -t hostforensics .     (or: docker build -f Containerfile ...)
ARG BASE=debian:12-slim

FROM ${BASE} AS runtime
# systemd is here for journalctl alone, which reads the node's journal.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 systemd \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt /usr/share/doc /usr/share/man /usr/share/locale

FROM runtime AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip
COPY pyproject.toml README.md LICENSE /source/
COPY templates /source/templates
COPY hostforensics /source/hostforensics
# The libraries' own test suites are a third of their size.
RUN pip install --no-cache-dir --ignore-installed --root /installed /source \
    && find /installed -type d -name tests -prune -exec rm -rf {} +

FROM runtime
COPY --from=build /installed/usr/local /usr/local
WORKDIR /var/lib/hostforensics
ENTRYPOINT ["hostforensics"]
