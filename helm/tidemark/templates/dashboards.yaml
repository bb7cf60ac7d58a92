{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" "dashboards" "labels" .Values.dashboards.labels) | nindent 2 }}
data: {{- (.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
