{{- define "gangline.labels" -}}
app.kubernetes.io/name: gangline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gangline.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "gangline.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the chart and more labels. A label's value is a string, whatever it looks like. */}}
{{- define "gangline.labelsWith" -}}
{{- $labels := include "gangline.labels" (first .) | fromYaml }}
{{- range $key, $value := last . | default dict }}
{{- if not (kindIs "invalid" $value) }}
{{- $_ := set $labels $key (toString $value) }}
{{- end }}
{{- end }}
{{- toJson $labels }}
{{- end }}

{{- define "gangline.subjects" -}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "gangline.config" -}}
{{- $lease := dict "namespace" .Release.Namespace "name" .Release.Name }}
{{- $config := .Values.config | default dict }}
{{- range $key, $value := $lease }}
{{- if ne $value (get ($config.leaderElection | default dict) $key | default $value) }}
{{- fail (printf "config.leaderElection.%s: the Lease is named after the release. Remove the key." $key) }}
{{- end }}
{{- end }}
{{- $fixed := dict "apiVersion" "gangline.dev/v1" "kind" "SchedulerConfiguration" "leaderElection" $lease }}
{{- merge $fixed $config | toYaml }}
{{- end }}

{{/* What the scheduler's pods and the uninstall hook's have in common. */}}
{{- define "gangline.pod" -}}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "gangline.container" -}}
name: gangline
image: {{ .Values.image | default (printf "gangline:%s" .Chart.AppVersion) | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
