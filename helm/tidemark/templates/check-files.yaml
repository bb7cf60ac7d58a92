{{- /* While the check runs, the release's own ConfigMap still holds the old topology. */}}
{{- if and (eq .Values.mode "live") .Values.upgradeCheck.enabled .Values.files }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data: {{- include "tidemark.fileData" . | trim | nindent 2 }}
{{- end }}
