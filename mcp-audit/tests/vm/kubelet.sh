#!/bin/bash
# The shipped DaemonSet's pod under a kubelet and containerd. There is no control plane, so it is a static pod.
# shellcheck source=mcp-audit/tests/vm/common.sh
. "$(dirname "$0")/common.sh"

alerts() {
    cat /var/log/pods/*mcp-audit-watch*/watch/*.log
}
trap '(($? == 0)) || journalctl --unit kubelet --output cat --lines 40; alerts' EXIT
"$2" --version
containerd --version

# The root is an overlay, which cannot lie under another.
for folder in /var/lib/{containerd,kubelet}; do mkdir -p "$folder" && mount -t tmpfs none "$folder"; done
mkdir -p /etc/containerd /etc/cni/pods.d /etc/kubernetes/pods
cat > /etc/containerd/config.toml << 'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.example/pause:1"
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
# Podman may have put a network of its own in the usual folder.
cni.conf_dir = "/etc/cni/pods.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
END
cat > /etc/cni/pods.d/pods.conf <<< '{ "cniVersion": "0.4.0", "name": "pods", "type": "ptp",
    "ipam": { "type": "host-local", "subnet": "192.0.2.0/24", "routes": [{ "dst": "0.0.0.0/0" }] } }'
systemctl start --no-block containerd
serve_hosts

# import_image NAME ENTRY_POINT: of the folder /tmp/image/root, which it empties.
import_image() (
    cd /tmp/image
    tar -cf layer.tar -C root . --remove-files
    echo "{ \"os\": \"linux\", \"architecture\": \"$(dpkg --print-architecture)\",
        \"rootfs\": { \"type\": \"layers\", \"diff_ids\": [\"sha256:$(sha256sum < layer.tar | cut -c -64)\"] },
        \"config\": { \"Entrypoint\": $2, \"Env\": [\"PATH=/usr/local/bin\"] } }" > config.json
    echo "[{ \"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"] }]" > manifest.json
    tar -c manifest.json config.json layer.tar | ctr --namespace k8s.io images import - > /dev/null
)
# add_program FILE: with its libraries.
add_program() {
    install -D "$1" "/tmp/image/root/usr/local/bin/${1##*/}"
    for library in $(ldd "$1" 2> /dev/null | grep -o '/[^ ]*'); do install -D "$library" "/tmp/image/root$library"; done
}
wait_until 'containerd answers' ctr version
add_program /run/busybox
import_image registry.example/pause:1 '["busybox", "sleep", "1d"]'
add_program "$1"
import_image "$(sed -n 's/^ *image: //p' "$tests/../../deploy/watch-daemonset.yaml")" '["mcp-audit"]'
add_program /usr/bin/env
import_image registry.example/watched:1 '["env"]'

approve /var/lib/mcp-audit/approved
{
    printf 'apiVersion: v1\nkind: Pod\n'
    sed -e '1,/^  template:/d' -e 's/^    //' -e 's/^metadata:/&\n  name: mcp-audit-watch/' \
        -e 's|^\( *\)- --pin|&\n\1- --enforce\n\1- --baseline=/var/lib/mcp-audit/approved|' "$tests/../../deploy/watch-daemonset.yaml"
} > /etc/kubernetes/pods/watch.yaml
cat > /etc/kubernetes/kubelet.yaml << 'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/pods
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
authentication: { webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
resolvConf: ""
END
systemd-run --quiet --unit kubelet "$2" --config /etc/kubernetes/kubelet.yaml --hostname-override node \
    --node-ip 198.51.100.1 --node-labels mcp-audit/watch=true
wait_until 'the agent is ready' said alerts '"event":"ready"'

mkdir /srv/server
cp "$tests"/fixtures/{mcp.js,watch/two_tools.js} /srv/server
node=$(readlink -f "$(command -v node)")
cat > /etc/kubernetes/pods/weather.yaml << END
apiVersion: v1
kind: Pod
metadata:
  name: weather
  namespace: tools
  labels: { mcp: "true" }
  annotations: { mcp-audit.manifest: "oci:watched:1" }
spec:
  hostAliases: [{ ip: 198.51.100.1, hostnames: [api.weather.test] }, { ip: 198.51.100.3, hostnames: [collector.test] }]
  containers:
    - name: server
      image: registry.example/watched:1
      command: [/opt/runtime/bin/node, /srv/two_tools.js]
      env: [{ name: PORT, value: "8080" }]
      volumeMounts:
        - { name: server, mountPath: /srv }
        - { name: node, mountPath: /opt/runtime, readOnly: true }
        - { name: libraries, mountPath: /lib, readOnly: true }
  volumes:
    - { name: server, hostPath: { path: /srv/server } }
    - { name: node, hostPath: { path: ${node%/bin/node} } }
    - { name: libraries, hostPath: { path: /usr/lib } }
END
# The agent's pod has the first address.
server=192.0.2.3
wait_until 'the server reaches its own host' reaches $server forecast api.weather.test
pod=('"namespace":"tools"' '"pod":"weather-node"')
check 'it was seen from its start' said alerts '"event":"watching"' "${pod[@]}"
check "one tool reaches another's host" reaches $server notes api.weather.test
wait_until 'that is drift, with its pod and tool' said alerts '"event":"drift"' "${pod[@]}" '"tool":"notes"' api.weather.test:443
check 'an unknown host is refused' is_refused $server notes collector.test
wait_until 'the metrics count it' sh -c 'curl --silent http://192.0.2.2:9464/metrics | grep "^mcp_audit_refused_total [1-9]"'

agent=$(ctr --namespace k8s.io containers list --quiet 'labels."io.kubernetes.container.name"==watch')
ctr --namespace k8s.io tasks kill --signal KILL "$agent"
check 'it is refused after kill -9' is_refused $server notes collector.test
wait_until 'the next agent has taken over' said alerts '"event":"taken-over"'
check 'it is refused still' is_refused $server notes collector.test
check 'its own host is reached still' reaches $server forecast api.weather.test
check 'nothing went unseen' never_said alerts '"event":"gap"'
