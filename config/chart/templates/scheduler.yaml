apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gangline.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "gangline.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gangline.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "gangline.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gangline.labels" . | nindent 8 }}
      annotations:
        # The configuration is read once, so a change must replace the pods.
        gangline.dev/config-checksum: {{ include "gangline.config" . | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- include "gangline.pod" . | indent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "gangline.labels" . | nindent 14 }}
      containers:
        - {{- include "gangline.container" . | nindent 10 }}
          args: [run, --config=/etc/gangline/config.yaml, "--listen=:8080"]
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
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
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gangline, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name | quote }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gangline.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gangline.labels" . | nindent 6 }}
