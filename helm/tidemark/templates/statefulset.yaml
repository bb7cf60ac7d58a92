{{- if ne .Values.mode "replay" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tidemark.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- /* An upgrade would otherwise fight the autoscaler over this field. */}}
  {{- if eq .Values.autoscaling.kind "none" }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  serviceName: {{ include "tidemark.name" . | quote }}
  {{- /* One at a time, the first pod would restore every task before the second started. */}}
  podManagementPolicy: Parallel
  {{- /* So that a rollout stops at a pod that gets ready and then fails on its first records. */}}
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "tidemark.selector" . | nindent 6 }}
  template: {{- include "tidemark.pod" (dict "root" . "command" (eq .Values.mode "live" | ternary "run" "scheduler")) | nindent 4 }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote .Values.persistence.size }} }
  {{- end }}
{{- end }}
