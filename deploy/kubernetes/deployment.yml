apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolsync
spec:
  # Two writers could each create the same tool, so there is never a second pod, even in an update.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: toolsync}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toolsync}
    spec:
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
            - --listen=0.0.0.0:8080
          env:
            - {name: TOOLSYNC_STATE_DIR, value: /var/lib/toolsync}
          envFrom:
            # SMALLEST_API_KEY, any TOOLSYNC_SECRET_*, and TOOLSYNC_STATUS_TOKEN, which opens the page and /status.
            - secretRef: {name: toolsync}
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
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: toolsync
spec:
  selector: {app.kubernetes.io/name: toolsync}
  ports:
    - {name: http, port: 80, targetPort: http}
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
