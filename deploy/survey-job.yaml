# Audits a list in three shards. docs/scale.md says what it needs.
apiVersion: batch/v1
kind: Job
metadata:
  name: mcp-audit-survey
spec:
  completionMode: Indexed
  completions: 3 # the same as SHARDS
  parallelism: 3
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      - action: Ignore # an evicted shard resumes
        onPodConditions: [{ type: DisruptionTarget }]
      - action: FailJob # a bad list, or a node that cannot run audits
        onExitCodes: { operator: In, values: [2] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        mcp-audit/disposable: "true"
      containers:
        - name: audit
          image: registry.example/mcp-audit:0.1.0
          command:
            - sh
            - -c
            - |
              mcp-audit audit --list /list/servers.toml --out /results/manifests --jobs 2 \
                --resume --shard "$((JOB_COMPLETION_INDEX + 1))/$SHARDS"
              status=$?
              # Findings, and servers that could not be audited, are results.
              case $status in 1 | 3) exit 0 ;; *) exit $status ;; esac
          env:
            - { name: SHARDS, value: "3" }
          securityContext:
            privileged: true
          resources:
            # Sandboxes have cgroups of their own, outside the pod's. This reserves their room.
            requests: { cpu: "2", memory: 8Gi }
          volumeMounts:
            - { name: list, mountPath: /list, readOnly: true }
            - { name: results, mountPath: /results }
            - { name: cache, mountPath: /var/cache/mcp-audit }
            - { name: runs, mountPath: /run/mcp-audit }
      volumes:
        - name: list
          configMap: { name: mcp-audit-list }
        - name: results
          persistentVolumeClaim: { claimName: mcp-audit-results }
        - name: cache
          hostPath: { path: /var/cache/mcp-audit, type: DirectoryOrCreate }
        # Through this the next pod on a node removes the cgroups of one that was killed.
        - name: runs
          hostPath: { path: /run/mcp-audit, type: DirectoryOrCreate }
