{{- if ne .Values.mode "replay" }}
apiVersion: v1
kind: Service
metadata: {{- include "tidemark.metadata" (dict "root" .) | nindent 2 }}
spec:
  clusterIP: None
  {{- /* The console and the metrics matter most while a pod is not ready. */}}
  publishNotReadyAddresses: true
  selector: {{- include "tidemark.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 9464, targetPort: http }
{{- end }}
