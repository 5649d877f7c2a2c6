apiVersion: v1
kind: ConfigMap
metadata:
  name: gangline
  namespace: ${namespace}
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
data:
  config.yaml: |
    ${config}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gangline
  namespace: ${namespace}
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: gangline
      app.kubernetes.io/instance: gangline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gangline
        app.kubernetes.io/instance: gangline
      annotations:
        # The configuration is read once, so a change must replace the pods.
        gangline.dev/config-checksum: ${checksum}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: gangline
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gangline
              app.kubernetes.io/instance: gangline
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gangline
          image: ${image}
          args: [run, --config=/etc/gangline/config.yaml, "--listen=:8080"]
          ports:
            - {name: http, containerPort: 8080}
          # One event loop both schedules and answers, so a busy scheduler gets time to reply.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          # No limits: throttling delays the Lease, and memory grows with the cluster.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/gangline, readOnly: true}
      volumes:
        - name: config
          configMap: {name: gangline}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gangline
  namespace: ${namespace}
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gangline
      app.kubernetes.io/instance: gangline
