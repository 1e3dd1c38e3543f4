# Use this or the Deployment, not both.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: toolsync
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      backoffLimit: 0 # the next run is the retry
      activeDeadlineSeconds: 3600
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          terminationGracePeriodSeconds: 90 # time to finish the requests in flight
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: state, persistentVolumeClaim: {claimName: toolsync-state}}
            - {name: tmp, emptyDir: {}}
          containers:
            - name: toolsync
              image: registry.example.com/toolsync:1 # built from deploy/Dockerfile
              args:
                - run
                - --git=https://git.example.com/you/agent-tools.git
                - --branch=main
                - --env=production
                - --log-format=json
                - --once
              env:
                - {name: TOOLSYNC_STATE_DIR, value: /var/lib/toolsync}
              envFrom:
                - secretRef: {name: toolsync} # SMALLEST_API_KEY, and any TOOLSYNC_SECRET_*
              volumeMounts:
                - {name: state, mountPath: /var/lib/toolsync}
                - {name: tmp, mountPath: /tmp}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 50m, memory: 128Mi}
                limits: {memory: 512Mi}
---
# It keeps the record of deploys and the backups when the pod goes.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: toolsync-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
