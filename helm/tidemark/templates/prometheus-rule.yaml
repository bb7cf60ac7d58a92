{{- if and (ne .Values.mode "replay") .Values.prometheusRule.enabled }}
{{- $live := eq .Values.mode "live" }}
{{- $rules := .Files.Get (ternary "rules/job.yaml" "rules/scheduler.yaml" $live) | fromYaml }}
{{- /* Narrowed to this release's pods, so that two releases do not raise each other's alerts. */}}
{{- $pods := printf `namespace="%s",pod=~"%s-[0-9]+"` .Release.Namespace (include "tidemark.name" .) }}
{{- range $rules.groups }}
{{- range .rules }}
{{- if $live }}
{{- $_ := set . "expr" (replace `app_id!=""` $pods .expr) }}
{{- else }}
{{- $_ := set . "expr" (regexReplaceAll `tidemark_\w+` .expr (printf "${0}{%s}" $pods)) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tidemark.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}
