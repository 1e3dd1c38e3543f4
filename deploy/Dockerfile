# From the repository's root: docker build -f deploy/Dockerfile -t toolsync .
FROM python:3.13-slim AS build
COPY pyproject.toml constraints.txt README.md /source/
COPY controller /source/controller
RUN python -m venv /opt/toolsync \
    && /opt/toolsync/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.13-slim
# ssh refuses to run as a user that has no entry in /etc/passwd.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home toolsync \
    && install --directory --owner toolsync --group toolsync /var/lib/toolsync /project
COPY --from=build /opt/toolsync /opt/toolsync
ENV PATH=/opt/toolsync/bin:$PATH \
    TOOLSYNC_STATE_DIR=/var/lib/toolsync
# A number, so that Kubernetes can check runAsNonRoot.
USER 10001:10001
WORKDIR /project
# The page and /status need TOOLSYNC_STATUS_TOKEN here. Pass it when you run the image; never build it in.
EXPOSE 8080
# tini reaps the helpers that a killed git leaves behind.
ENTRYPOINT ["tini", "--", "toolsync"]
CMD ["run", "--listen", "0.0.0.0:8080"]
