#!/bin/bash
# The shipped unit under systemd: it alerts, and what it refuses stays refused when it is killed or stopped.
# shellcheck source=mcp-audit/tests/vm/common.sh
. "$(dirname "$0")/common.sh"

alerts() {
    journalctl --unit mcp-audit-watch --output cat
}
trap alerts EXIT
systemctl --version | sed -n 1p

serve_hosts
printf '198.51.100.1 api.weather.test\n198.51.100.3 collector.test\n' >> /etc/hosts
approve /etc/mcp-audit/approved
install "$1" /usr/local/bin/mcp-audit
install -m 644 "$tests/../../deploy/mcp-audit-watch.service" /etc/systemd/system/
echo 'WATCH_OPTIONS=--cgroup /system.slice/server.service --manifest oci:watched --calls --enforce' \
    '--baseline /etc/mcp-audit/approved --out /var/lib/mcp-audit/learnt --flush 1' > /etc/default/mcp-audit-watch
systemctl daemon-reload
systemctl start mcp-audit-watch
wait_until 'the agent is ready' said alerts '"event":"ready"'

mkdir /srv/server
cp "$tests"/fixtures/{mcp.js,watch/two_tools.js} /srv/server
systemd-run --quiet --unit server --setenv PORT=8080 "$(command -v node)" /srv/server/two_tools.js
wait_until 'the server reaches its own host' reaches 198.51.100.1 forecast api.weather.test
check 'it was seen from its start' said alerts '"event":"watching"'
check 'another host is refused' is_refused 198.51.100.1 notes collector.test
wait_until 'that is alerted with its tool' said alerts '"event":"refused"' '"tool":"notes"' collector.test:443
wait_until 'a manifest is learnt' test -d /var/lib/mcp-audit/learnt/local

systemctl kill --signal KILL mcp-audit-watch
check 'it is refused after kill -9' is_refused 198.51.100.1 notes collector.test
wait_until 'the next agent has taken over' said alerts '"event":"taken-over"'
systemctl stop mcp-audit-watch
check 'it is refused with no agent' is_refused 198.51.100.1 notes collector.test
mcp-audit watch --lift
check 'it is reached once that is lifted' reaches 198.51.100.1 notes collector.test
check 'nothing went unseen' never_said alerts '"event":"gap"'
