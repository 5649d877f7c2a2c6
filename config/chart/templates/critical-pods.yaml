{{- /* GKE admits pods of a system-critical class only where a quota is scoped to it. */}}
{{- if hasPrefix "system-" (.Values.priorityClassName | toString) }}
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "gangline.metadata" . | nindent 2 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName | quote }}]}
{{- end }}
