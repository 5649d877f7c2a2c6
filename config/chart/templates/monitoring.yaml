{{- $monitoring := .Values.monitoring | default dict }}
{{- if $monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "gangline.labelsWith" (list . $monitoring.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "gangline.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "gangline.labelsWith" (list . $monitoring.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "gangline.labelsWith" (list . $monitoring.dashboardLabels) }}
data:
  gangline.json: {{ .Files.Get "files/grafana-dashboard.json" | toJson }}
{{- end }}
