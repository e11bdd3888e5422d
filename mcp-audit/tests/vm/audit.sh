#!/bin/bash
# One audit in the embedded sandbox, of a server that writes a file, runs a program and contacts a host.
# shellcheck source=mcp-audit/tests/vm/common.sh
. "$(dirname "$0")/common.sh"

mkdir /tmp/named
cp "$tests/fixtures/sandbox/named.js" /tmp/named/index.js
cp "$tests/fixtures/mcp.js" /tmp/named
echo '{ "name": "named", "version": "1.0.0", "bin": "index.js" }' > /tmp/named/package.json
cd /tmp
# An emulated machine is slow, and its overlay cannot lie under another.
MCP_AUDIT_CACHE=/tmp/cache "$1" audit --runtime=embedded --quick --start-limit=300 --call-limit=120 ./named

manifest() {
    tr -d ' \n' < manifests/local/named/1.0.0.json
}
# shellcheck disable=SC2016
for fact in '"status":"complete"' '"host":"call.named.test"' '"path":"$HOME/call-named"' '"program":"ls"'; do
    check "the manifest has $fact" said manifest "$fact"
done
