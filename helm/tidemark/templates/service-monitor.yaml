{{- if and (ne .Values.mode "replay") .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "tidemark.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "tidemark.release" . | nindent 6 }}
  endpoints:
    - { port: http, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }} }
{{- end }}
