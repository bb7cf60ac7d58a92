{{- if .Values.files }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" "files") | nindent 2 }}
data: {{- include "tidemark.fileData" . | trim | nindent 2 }}
{{- end }}
