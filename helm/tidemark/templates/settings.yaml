{{- if eq .Values.mode "scheduler" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" "settings") | nindent 2 }}
data:
  settings.json: {{ toJson .Values.scheduler.settings | quote }}
{{- end }}
