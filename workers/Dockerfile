# Build from the top of the repository: docker build -f workers/Dockerfile .
FROM python:3.12-slim

COPY requirements.lock /app/
RUN pip install --no-cache-dir --require-hashes --no-deps -r /app/requirements.lock

# The packages are copied, not built: a build would fetch tools that the lock does not cover.
COPY contemplator /app/contemplator
COPY events/contemplator_events /app/contemplator_events
COPY workers/contemplator_workers /app/contemplator_workers
RUN python -m compileall -q /app \
    && useradd --uid 10001 --create-home contemplator \
    && install -d -m 700 -o contemplator /archive

ENV PYTHONPATH=/app
USER 10001
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["python", "-m", "contemplator"]
CMD ["worker", "--port", "9464"]
