{{- if and (ne .Values.mode "replay") (not .Values.console.tokenSecret.name) }}
{{- $key := .Values.console.tokenSecret.key }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "tidemark.tokenSecret" .) | dig "data" $key "" }}
apiVersion: v1
kind: Secret
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" "console") | nindent 2 }}
data:
  {{ quote $key }}: {{ $kept | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
