{{- if eq .Values.autoscaling.kind "keda" }}
{{- $name := include "tidemark.name" . }}
{{- $tls := .Values.kafka.tls }}
{{- $sasl := .Values.kafka.sasl }}
{{- $mechanisms := dict "" "none" "plain" "plaintext" "scram-sha-256" "scram_sha256" "scram-sha-512" "scram_sha512" "oauthbearer" "oauthbearer" }}
{{- $settings := dict
  "tls" (or $tls.enabled $tls.caSecret.name $tls.clientSecret.name (and $sasl.mechanism (not $tls.disabled)) | empty | ternary "disable" "enable")
  "sasl" (get $mechanisms $sasl.mechanism)
  "username" $sasl.username
  "oauthTokenEndpointUri" $sasl.tokenUrl
  "scopes" (replace " " "," $sasl.scope) }}
{{- $secrets := dict
  "password" $sasl.passwordSecret
  "ca" $tls.caSecret
  "cert" (dict "name" $tls.clientSecret.name "key" $tls.clientSecret.certKey)
  "key" (dict "name" $tls.clientSecret.name "key" $tls.clientSecret.keyKey) }}
{{- /* None of this is secret, but a Secret is where KEDA reads a login from. */}}
apiVersion: v1
kind: Secret
metadata: {{- include "tidemark.metadata" (dict "root" . "suffix" "keda") | nindent 2 }}
data:
  {{- range $parameter, $value := $settings }}
  {{- if $value }}
  {{- $_ := set $secrets $parameter (dict "name" (printf "%s-keda" $name) "key" $parameter) }}
  {{ $parameter }}: {{ b64enc $value | quote }}
  {{- end }}
  {{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "tidemark.metadata" (dict "root" .) | nindent 2 }}
spec:
  secretTargetRef:
    {{- range $parameter, $secret := $secrets }}
    {{- if $secret.name }}
    - { parameter: {{ $parameter }}, name: {{ quote $secret.name }}, key: {{ quote $secret.key }} }
    {{- end }}
    {{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "tidemark.metadata" (dict "root" .) | nindent 2 }}
spec:
  scaleTargetRef: {{ include "tidemark.scaleTarget" . }}
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{- include "tidemark.scalingBehavior" . | nindent 8 }}
  triggers:
    - type: kafka
      authenticationRef: { name: {{ quote $name }} }
      metadata:
        bootstrapServers: {{ include "tidemark.brokers" . | quote }}
        consumerGroup: {{ quote .Values.appId }}
        lagThreshold: {{ include "tidemark.text" .Values.autoscaling.lag | quote }}
        offsetResetPolicy: earliest
{{- end }}
