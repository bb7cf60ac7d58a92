{{- define "tidemark.replay" -}}
backoffLimit: {{ .Values.replay.retries }}
template: {{- include "tidemark.pod" (dict "root" . "command" "replay") | nindent 2 }}
{{- end }}

{{- if eq .Values.mode "replay" }}
apiVersion: batch/v1
{{- if .Values.replay.schedule }}
kind: CronJob
metadata: {{- include "tidemark.metadata" (dict "root" .) | nindent 2 }}
spec:
  schedule: {{ quote .Values.replay.schedule }}
  timeZone: {{ quote .Values.replay.timeZone }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec: {{- include "tidemark.replay" . | nindent 6 }}
{{- else }}
kind: Job
{{- /* A Job's pod cannot change, so each revision has its own. */}}
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" .Release.Revision) | nindent 2 }}
spec: {{- include "tidemark.replay" . | nindent 2 }}
{{- end }}
{{- end }}
