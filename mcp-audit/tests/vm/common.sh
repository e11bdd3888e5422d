# shellcheck shell=bash
# What the suites of `cargo xtask test --vm` share. They rearrange the machine, so they run on no other.
set -euo pipefail
[[ -e /run/job && -e /run/busybox ]] || { echo 'run this through cargo xtask test --vm'; exit 2; }

tests=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export tests

# wait_until WHAT COMMAND...
wait_until() {
    local deadline=$((SECONDS + 600))
    until "${@:2}" > /dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "FAILED: gave up waiting until $1"; exit 1; }
        sleep 2
    done
    echo "ok after $SECONDS s: $1"
}

# check WHAT COMMAND...
check() {
    "${@:2}" || { echo "FAILED: $1"; exit 1; }
    echo "ok: $1"
}

# said COMMAND FIELD...: whether a line that the command prints has all of these.
said() {
    local lines field
    lines=$("$1")
    for field in "${@:2}"; do lines=$(grep -F -- "$field" <<< "$lines") || return 1; done
}

never_said() {
    ! said "$@"
}

# approve FOLDER: the tool forecast may contact api.weather.test.
approve() {
    mkdir -p "$1/oci/watched"
    cat > "$1/oci/watched/1.json" <<< '{
        "schema": 1, "status": "complete", "server": { "ecosystem": "oci", "name": "watched", "version": "1" },
        "phases": { "tool:forecast": { "network": [{ "host": "api.weather.test", "port": 443 }] } },
        "coverage": { "tools": { "forecast": "succeeded", "notes": "succeeded" } }
    }'
}

# Both hosts are addresses of this machine, which notes each connection to them.
serve_hosts() {
    ip address add 198.51.100.1/32 dev lo
    ip address add 198.51.100.3/32 dev lo
    node -e 'net.createServer((socket) => {
        fs.appendFileSync("/tmp/reached", socket.localAddress + "\n");
        socket.resume().end();
    }).listen(443, "0.0.0.0", () => fs.writeFileSync("/tmp/reached", ""))' &
    wait_until 'the hosts listen' test -e /tmp/reached
}

# reaches ADDRESS TOOL HOST: whether the server at that address, when called, gets through.
reaches() {
    : > /tmp/reached
    local call="{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"$2\",\"arguments\":{\"host\":\"$3\"}}}"
    curl --silent --fail --max-time 120 --data "$call" "http://$1:8080/mcp" | grep -q 'done' || return 2
    test -s /tmp/reached
}

is_refused() {
    local status=0
    reaches "$@" || status=$?
    ((status == 1))
}
