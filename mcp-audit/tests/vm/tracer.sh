#!/bin/bash
# The tracer's tests, on the probes that this kernel gets and on the portable ones.
# shellcheck source=mcp-audit/tests/vm/common.sh
. "$(dirname "$0")/common.sh"

"$1" --color=never --quiet
MCP_AUDIT_PORTABLE_PROBES=1 "$1" --color=never --quiet
