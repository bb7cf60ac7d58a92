{{/* A task that moves is restored first, which itself takes CPU and adds lag. So scale seldom. */}}
{{- define "tidemark.scalingBehavior" -}}
scaleUp:
  stabilizationWindowSeconds: 180
scaleDown:
  stabilizationWindowSeconds: 900
  policies:
    - { type: Pods, value: 1, periodSeconds: 300 }
{{- end }}

{{- define "tidemark.scaleTarget" -}}
{ apiVersion: apps/v1, kind: StatefulSet, name: {{ include "tidemark.name" . | quote }} }
{{- end }}
