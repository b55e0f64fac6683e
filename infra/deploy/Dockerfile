FROM python:3.13.7-slim-bookworm AS build
RUN python -m venv /opt/henshin
# With every extra, since a setting alone chooses the provider.
COPY infra/deploy/requirements.lock /source/
RUN /opt/henshin/bin/pip install --no-cache-dir --require-hashes --no-deps -r /source/requirements.lock
COPY . /source
RUN /opt/henshin/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.13.7-slim-bookworm
COPY --from=build /opt/henshin /opt/henshin
ENV PATH=/opt/henshin/bin:$PATH \
    HENSHIN_DATA=/data \
    HENSHIN_PLAYBOOK=/playbook \
    HF_HOME=/models \
    HENSHIN_HTTP_HOST=0.0.0.0 \
    HENSHIN_HTTP_PORT=8300
# A new volume takes its owner from the folder that it covers, so each must exist here.
RUN useradd --uid 10001 --no-create-home henshin \
    && mkdir -p /data/keys/signing /data/keys/trusted /data/keys/links /data/keys/mailbox /files /models \
    && chown -R henshin /data /files /models \
    && henshin init /playbook
USER 10001
EXPOSE 8300
ENTRYPOINT ["henshin"]
