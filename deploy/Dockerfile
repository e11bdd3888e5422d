# The build context is an unpacked release archive. docs/scale.md says how to build and run the image.

# Its Node, npm and Python run the audited servers.
ARG BASE=node:22
# An image with uv at /uv.
ARG UV=astral/uv:latest

FROM ${UV} AS uv

FROM ${BASE}
COPY --from=uv /uv /usr/local/bin/uv
COPY mcp-audit /usr/local/bin/mcp-audit
ENV MCP_AUDIT_RUNTIME=embedded
VOLUME /var/cache/mcp-audit
WORKDIR /work
ENTRYPOINT ["mcp-audit"]
CMD ["--help"]
