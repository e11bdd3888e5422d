# Learns what the pods on the labelled nodes do. docs/scale.md says what it needs.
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
        mcp-audit/watch: "true"
      containers:
        - name: watch
          image: registry.example/mcp-audit:0.1.0
          args:
            - watch
            # Each pod of these two classes, under the kubelet's systemd cgroup driver.
            - --cgroup=/kubepods.slice/kubepods-burstable.slice/*
            - --cgroup=/kubepods.slice/kubepods-besteffort.slice/*
            - --out=/var/lib/mcp-audit/learnt
            - --json
            - --metrics=0.0.0.0:9464
          ports:
            - { name: metrics, containerPort: 9464 }
          securityContext:
            privileged: true
          resources:
            # Equal limits make this pod Guaranteed, and so not one of those that it watches.
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: 500m, memory: 512Mi }
          volumeMounts:
            - { name: state, mountPath: /var/lib/mcp-audit }
      volumes:
        - name: state
          hostPath: { path: /var/lib/mcp-audit, type: DirectoryOrCreate }
