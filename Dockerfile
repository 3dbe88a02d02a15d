FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN uv venv /opt/tenure \
    && uv pip install --python /opt/tenure --compile-bytecode --require-hashes -r requirements.lock \
    && uv pip install --python /opt/tenure --compile-bytecode --no-deps .

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home tenure
COPY --from=build /opt/tenure /opt/tenure
USER 10001
ENV PATH=/opt/tenure/bin:$PATH TENURE_HOME=/home/tenure/data TENURE_HOST=0.0.0.0
EXPOSE 8053
ENTRYPOINT ["tenure"]
CMD ["serve"]
