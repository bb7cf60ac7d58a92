{{/* The pod of every workload. It takes `root` and the `command`: run, scheduler, replay or plan. */}}
{{- define "tidemark.pod" -}}
{{- $values := .root.Values }}
{{- $name := include "tidemark.name" .root }}
{{- $serves := has .command (list "run" "scheduler") }}
{{- $context := dict "root" .root "command" .command "serves" $serves }}
{{- $secrets := include "tidemark.secrets" $context | fromYaml }}
{{- $labels := include "tidemark.release" .root | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/component" (ternary "server" .command $serves) }}
{{- $annotations := deepCopy $values.podAnnotations }}
{{- /* A worker reads its topology once. A scheduler reloads its files by itself. */}}
{{- if and $values.files (eq .command "run") }}
{{- $_ := set $annotations "checksum/files" (toJson $values.files | sha256sum) }}
{{- end -}}
metadata:
  labels: {{- merge $labels $values.podLabels | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if not $serves }}
  restartPolicy: Never
  {{- end }}
  automountServiceAccountToken: false
  {{- /* A Service named tidemark would otherwise set TIDEMARK_PORT. */}}
  enableServiceLinks: false
  {{- /* So that Node is not process 1, which ignores signals that it has no handler for, and must reap orphans. */}}
  shareProcessNamespace: true
  terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
  securityContext: {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - name: tidemark
      {{- with $values.image }}
      {{- $tag := include "tidemark.text" .tag | default $.root.Chart.AppVersion }}
      image: {{ empty .digest | ternary (printf "%s:%s" .repository $tag) (printf "%s@%s" .repository .digest) | quote }}
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      {{- if or $values.files $values.configMaps }}
      workingDir: /project
      {{- end }}
      args: {{- include "tidemark.args" $context | trim | nindent 8 }}
      {{- with include "tidemark.env" $context | trim }}
      env: {{- nindent 8 . }}
      {{- end }}
      {{- if $serves }}
      ports:
        - { name: http, containerPort: 9464 }
      startupProbe:
        httpGet: { path: /healthz, port: http }
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 60
      livenessProbe:
        httpGet: { path: /healthz, port: http }
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: { path: /readyz, port: http }
        periodSeconds: 5
        timeoutSeconds: 5
      {{- end }}
      resources: {{- toYaml $values.resources | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: tmp, mountPath: /tmp }
        {{- if $serves }}
        - { name: state, mountPath: /var/lib/tidemark }
        {{- end }}
        {{- if $secrets }}
        - { name: secrets, mountPath: /etc/tidemark/secrets, readOnly: true }
        {{- end }}
        {{- if $values.s3.roleArn }}
        - { name: s3-token, mountPath: /etc/tidemark/s3, readOnly: true }
        {{- end }}
        {{- if eq .command "scheduler" }}
        - { name: settings, mountPath: /etc/tidemark/settings, readOnly: true }
        {{- end }}
        {{- if $values.files }}
        - { name: project, mountPath: /project, readOnly: true }
        {{- end }}
        {{- range $index, $folder := keys $values.configMaps | sortAlpha }}
        - { name: project-{{ $index }}, mountPath: {{ printf "/project/%s" $folder | quote }}, readOnly: true }
        {{- end }}
        {{- range $values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - { name: tmp, emptyDir: {} }
    {{- if and $serves (not $values.persistence.enabled) }}
    - { name: state, emptyDir: {} }
    {{- end }}
    {{- with $secrets }}
    - name: secrets
      projected:
        sources:
          {{- range . }}
          - secret:
              name: {{ quote .name }}
              items: [{ key: {{ quote .key }}, path: {{ .path }} }]
          {{- end }}
    {{- end }}
    {{- if $values.s3.roleArn }}
    {{- /* With this audience it is no token for the Kubernetes API. */}}
    - name: s3-token
      projected:
        sources:
          - serviceAccountToken: { audience: sts.amazonaws.com, path: token }
    {{- end }}
    {{- if eq .command "scheduler" }}
    - name: settings
      configMap: { name: {{ $name }}-settings }
    {{- end }}
    {{- with $values.files }}
    - name: project
      configMap:
        name: {{ $name }}-{{ eq $.command "plan" | ternary "check" "files" }}
        items:
          {{- range $path, $_ := . }}
          - { key: {{ include "tidemark.fileKey" $path | quote }}, path: {{ quote $path }} }
          {{- end }}
    {{- end }}
    {{- range $index, $folder := keys $values.configMaps | sortAlpha }}
    - name: project-{{ $index }}
      configMap: { name: {{ get $values.configMaps $folder | quote }} }
    {{- end }}
    {{- range $values.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
