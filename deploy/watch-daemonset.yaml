# Learns what the pods with the label mcp do, on the labelled nodes. docs/scale.md says what it needs.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: mcp-audit-watch
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: mcp-audit-watch }
  template:
    metadata:
      labels: { app.kubernetes.io/name: mcp-audit-watch }
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        mcp-audit/watch: "true"
      containers:
        - name: watch
          image: registry.example/mcp-audit:0.1.0
          args:
            - watch
            - --cri=/run/containerd/containerd.sock
            - --label=mcp
            - --calls
            # With --baseline and --enforce, rules then hold while this pod restarts or is replaced.
            - --pin
            - --out=/var/lib/mcp-audit/learnt
            - --json
            - --metrics=0.0.0.0:9464
          ports:
            - { name: metrics, containerPort: 9464 }
          securityContext:
            privileged: true
          resources:
            # Equal limits make this pod Guaranteed, and so among the last to be evicted.
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: 500m, memory: 512Mi }
          volumeMounts:
            - { name: state, mountPath: /var/lib/mcp-audit }
            - { name: pins, mountPath: /sys/fs/bpf }
            - { name: runtime, mountPath: /run/containerd, readOnly: true }
      volumes:
        - name: state
          hostPath: { path: /var/lib/mcp-audit, type: DirectoryOrCreate }
        - name: pins
          hostPath: { path: /sys/fs/bpf, type: Directory }
        # The folder, since containerd makes its socket again when it restarts.
        - name: runtime
          hostPath: { path: /run/containerd, type: Directory }
