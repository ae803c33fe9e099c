FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/plangate uv sync --frozen --no-dev --no-editable --compile-bytecode \
    --extra mcp --extra notify --extra otel --extra redis --extra slack --extra sso

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home plangate && install -d -o plangate -m 700 /data
COPY --from=build /opt/plangate /opt/plangate
ENV PATH=/opt/plangate/bin:$PATH PLANGATE_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/plangate
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["plangate"]
CMD ["serve", "--host", "0.0.0.0"]
