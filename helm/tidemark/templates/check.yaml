{{- if and (eq .Values.mode "live") .Values.upgradeCheck.enabled }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ .Values.upgradeCheck.timeoutSeconds }}
  {{- /* A failed check stays for a day, for its log. */}}
  ttlSecondsAfterFinished: 86400
  template: {{- include "tidemark.pod" (dict "root" . "command" "plan") | nindent 4 }}
{{- end }}
