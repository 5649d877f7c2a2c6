{{- /* Helm never upgrades what is in a chart's own crds folder, so the CRDs are templates. */}}
{{- /* Helm warns of links, so `files` has the originals, and the rest of `config` links to them. */}}
{{- if .Values.clusterWide }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{ $.Files.Get $path }}
---
{{- end }}
{{ .Files.Get "files/cluster-roles.yaml" }}
{{- end }}
