# One image for every twoheads service. From the repository's root:
#   docker build -f deploy/Dockerfile -t twoheads:0.1.0 .
FROM python:3.14-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home twoheads

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/requirements.lock /source

USER 10001
WORKDIR /home/twoheads
# A sandbox that is killed leaves its children to process 1, which has to collect them.
ENTRYPOINT ["tini", "--", "twoheads"]
CMD ["--help"]
