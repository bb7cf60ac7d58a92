{{- if eq .Values.autoscaling.kind "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "tidemark.metadata" (dict "root" .) | nindent 2 }}
spec:
  scaleTargetRef: {{ include "tidemark.scaleTarget" . }}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuPercent }} }
  behavior: {{- include "tidemark.scalingBehavior" . | nindent 4 }}
{{- end }}
