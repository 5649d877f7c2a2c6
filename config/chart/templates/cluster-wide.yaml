{{- /* Helm never upgrades what is in a chart's own crds folder, so the CRDs are templates. */}}
{{- if .Values.clusterWide }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{ $.Files.Get $path }}
---
{{- end }}
{{ .Files.Get "files/cluster-roles.yaml" }}
{{- end }}
