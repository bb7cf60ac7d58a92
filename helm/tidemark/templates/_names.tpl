{{/* The release's name, where it fits a Service and leaves room for what Kubernetes appends to it. */}}
{{- define "tidemark.name" -}}
{{- if regexMatch "^[a-z][a-z0-9-]{0,44}$" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
t-{{ .Release.Name | replace "." "-" | trunc 34 }}-{{ sha256sum .Release.Name | trunc 8 }}
{{- end -}}
{{- end }}

{{- define "tidemark.release" -}}
app.kubernetes.io/name: tidemark
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The long-running pods: not those of a replay or of the upgrade's check. */}}
{{- define "tidemark.selector" -}}
{{ include "tidemark.release" . }}
app.kubernetes.io/component: server
{{- end }}

{{/* Takes `root`, and if needed a `suffix` for the name and more `labels`. */}}
{{- define "tidemark.metadata" -}}
{{- $own := include "tidemark.release" .root | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service }}
{{- $_ := set $own "helm.sh/chart" (printf "tidemark-%s" .root.Chart.Version | replace "+" "_") -}}
name: {{ list (include "tidemark.name" .root) .suffix | compact | join "-" | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- merge $own (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* Helm reads every number as a float, and would print a million as 1e+06. */}}
{{- define "tidemark.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* An argument or a variable's value. Kubernetes expands $(NAME) in both, and turns $$ into $. */}}
{{- define "tidemark.literal" -}}
{{ include "tidemark.text" . | replace "$" "$$" | quote }}
{{- end }}

{{- define "tidemark.brokers" -}}
{{ join "," .Values.kafka.brokers }}
{{- end }}

{{- define "tidemark.tokenSecret" -}}
{{ .Values.console.tokenSecret.name | default (printf "%s-console" (include "tidemark.name" .)) }}
{{- end }}

{{/* A key of a ConfigMap cannot hold a slash. */}}
{{- define "tidemark.fileKey" -}}
{{ sha256sum . | trunc 8 }}-{{ base . }}
{{- end }}

{{- define "tidemark.fileData" -}}
{{- range $path, $text := .Values.files }}
{{ include "tidemark.fileKey" $path | quote }}: {{ quote $text }}
{{- end }}
{{- end }}
