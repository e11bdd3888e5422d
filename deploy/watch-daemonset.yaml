# Watches the MCP servers on each node. docs/scale.md says what it needs.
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
        kubernetes.io/arch: amd64
      containers:
        - name: watch
          image: registry.example/mcp-audit:0.1.0
          args:
            - watch
            - --cgroup=/sys/fs/cgroup/kubepods.slice
            - --baseline=/baseline
            - --json
            - --metrics=0.0.0.0:9464
          ports:
            - { name: metrics, containerPort: 9464 }
          securityContext:
            privileged: true
          resources:
            requests: { cpu: 100m, memory: 256Mi }
          volumeMounts:
            - { name: baseline, mountPath: /baseline, readOnly: true }
      volumes:
        - name: baseline
          configMap: { name: mcp-audit-baseline }
