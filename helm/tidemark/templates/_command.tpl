{{/* What a container is told: arguments for the job, variables for its connections, and files for secrets. */}}

{{/* The arguments that say which job is meant. A live run and the check before its upgrade get the same. */}}
{{- define "tidemark.jobArgs" -}}
- {{ include "tidemark.literal" .Values.topology }}
{{- range $flag, $pairs := dict "in" .Values.inputs "out" .Values.outputs "param" .Values.params }}
{{- range $name, $value := $pairs }}
- {{ printf "--%s=%s=%s" $flag $name (include "tidemark.text" $value) | include "tidemark.literal" }}
{{- end }}
{{- end }}
{{- if eq .Values.mode "live" }}
{{- with .Values.appId }}
- {{ printf "--app-id=%s" . | include "tidemark.literal" }}
{{- end }}
{{- if .Values.rollback }}
- --rollback
{{- end }}
{{- end }}
{{- range $flag, $names := dict "drop-state" .Values.dropState "keep-state" .Values.keepState "move-sink" (ternary .Values.moveSink list (eq .Values.mode "live")) }}
{{- range $names }}
- {{ printf "--%s=%s" $flag . | include "tidemark.literal" }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tidemark.args" -}}
{{- $values := .root.Values }}
{{- if eq .command "scheduler" }}
- scheduler
{{- range $values.scheduler.workflows }}
- {{ include "tidemark.literal" . }}
{{- end }}
- --settings=/etc/tidemark/settings/settings.json
- --drain={{ sub $values.terminationGracePeriodSeconds 10 }}s
{{- else }}
- {{ .command }}
{{ include "tidemark.jobArgs" .root }}
{{- end }}
{{- if eq .command "plan" }}
- --check
{{- end }}
{{- if and $values.replay.ifExists (eq .command "replay") }}
- --{{ $values.replay.ifExists }}
{{- end }}
{{- if and $values.fromState (has .command (list "run" "replay")) }}
- {{ printf "--from-state=%s" $values.fromState | include "tidemark.literal" }}
{{- end }}
{{- if and $values.replay.saveState (eq .command "replay") }}
- {{ printf "--save-state=%s" $values.replay.saveState | include "tidemark.literal" }}
{{- end }}
{{- if eq .command "run" }}
{{- range $source, $place := $values.start }}
- {{ printf "--start=%s=%s" $source $place | include "tidemark.literal" }}
{{- end }}
{{- end }}
{{- if and $values.threads (has .command (list "run" "replay")) }}
- --threads={{ $values.threads }}
{{- end }}
{{- if and $values.tasks (eq .command "run") }}
- --tasks={{ $values.tasks }}
{{- end }}
{{- if and $values.standbys (eq .command "run") }}
- --standbys={{ $values.standbys }}
{{- end }}
{{- if .serves }}
- --host=0.0.0.0
- --port=9464
- --state-dir=/var/lib/tidemark
- --log-level={{ $values.logLevel }}
{{- end }}
{{- end }}

{{/* By the variable that names its file, each Secret that is given. */}}
{{- define "tidemark.secrets" -}}
{{- $values := .root.Values }}
{{- $client := $values.kafka.tls.clientSecret }}
{{- $oauth := eq $values.kafka.sasl.mechanism "oauthbearer" }}
{{- $all := dict
  "TIDEMARK_TLS_CA" $values.kafka.tls.caSecret
  "TIDEMARK_TLS_CERT" (dict "name" $client.name "key" $client.certKey)
  "TIDEMARK_TLS_KEY" (dict "name" $client.name "key" $client.keyKey)
  (ternary "TIDEMARK_OAUTH_CLIENT_SECRET_FILE" "TIDEMARK_SASL_PASSWORD_FILE" $oauth) $values.kafka.sasl.passwordSecret
  "NODE_EXTRA_CA_CERTS" $values.s3.caSecret
  "TIDEMARK_REGISTRY_CA" $values.registry.caSecret
  "TIDEMARK_REGISTRY_PASSWORD_FILE" $values.registry.passwordSecret
  "TIDEMARK_REGISTRY_TOKEN_FILE" $values.registry.tokenSecret }}
{{- if .serves }}
{{- $_ := set $all "TIDEMARK_HTTP_TOKEN_FILE" (dict "name" (include "tidemark.tokenSecret" .root) "key" $values.console.tokenSecret.key) }}
{{- end }}
{{- if eq .command "scheduler" }}
{{- $_ := set $all "TIDEMARK_HISTORY_URL_FILE" $values.scheduler.historySecret }}
{{- $_ := set $all "TIDEMARK_WEBHOOK_URL_FILE" $values.scheduler.webhookSecret }}
{{- $_ := set $all "TIDEMARK_SMTP_URL_FILE" $values.scheduler.smtpSecret }}
{{- end }}
{{- range $variable, $secret := $all }}
{{- if $secret.name }}
{{ $variable }}:
  name: {{ quote $secret.name }}
  key: {{ quote $secret.key }}
  path: {{ $variable | trimPrefix "TIDEMARK_" | trimSuffix "_FILE" | lower }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tidemark.env" -}}
{{- $values := .root.Values }}
{{- $sasl := $values.kafka.sasl }}
{{- $own := dict
  "TIDEMARK_BROKERS" (include "tidemark.brokers" .root)
  "TIDEMARK_TLS" $values.kafka.tls.enabled
  "TIDEMARK_NO_TLS" $values.kafka.tls.disabled
  "TIDEMARK_SASL_MECHANISM" $sasl.mechanism
  (eq $sasl.mechanism "oauthbearer" | ternary "TIDEMARK_OAUTH_CLIENT_ID" "TIDEMARK_SASL_USERNAME") $sasl.username
  "TIDEMARK_OAUTH_TOKEN_URL" $sasl.tokenUrl
  "TIDEMARK_OAUTH_SCOPE" $sasl.scope
  "TIDEMARK_REGISTRY" $values.registry.url
  "TIDEMARK_REGISTRY_USERNAME" $values.registry.username
  "AWS_ENDPOINT_URL_S3" $values.s3.endpoint
  "AWS_REGION" $values.s3.region
  "AWS_ROLE_ARN" $values.s3.roleArn
  "AWS_WEB_IDENTITY_TOKEN_FILE" (and $values.s3.roleArn "/etc/tidemark/s3/token")
  "TIDEMARK_NO_REGISTER" (not $values.registry.register) }}
{{- range $variable, $secret := include "tidemark.secrets" . | fromYaml }}
{{- $_ := set $own $variable (printf "/etc/tidemark/secrets/%s" $secret.path) }}
{{- end }}
{{- range $name, $value := $own }}
{{- if $value }}
{{- if or (hasKey $values.env $name) (hasKey $values.secretEnv $name) }}
{{- fail (printf "%s is set by another of the chart's values. Take it out of env and secretEnv." $name) }}
{{- end }}
- name: {{ $name }}
  value: {{ include "tidemark.literal" $value }}
{{- end }}
{{- end }}
{{- range $name, $value := $values.env }}
- name: {{ quote $name }}
  value: {{ include "tidemark.literal" $value }}
{{- end }}
{{- $secretEnv := deepCopy $values.secretEnv }}
{{- with $values.s3.credentialsSecret }}
{{- if .name }}
{{- $_ := set $secretEnv "AWS_ACCESS_KEY_ID" (dict "name" .name "key" .idKey) }}
{{- $_ := set $secretEnv "AWS_SECRET_ACCESS_KEY" (dict "name" .name "key" .secretKey) }}
{{- end }}
{{- end }}
{{- range $name, $secret := $secretEnv }}
- name: {{ quote $name }}
  valueFrom:
    secretKeyRef: {{ toJson $secret }}
{{- end }}
{{- end }}
