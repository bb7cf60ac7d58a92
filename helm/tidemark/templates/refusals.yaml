{{- /* Values that each fit the schema, but not each other. This file renders nothing. */}}
{{- with .Values }}
{{- $scheduler := eq .mode "scheduler" }}
{{- $sasl := .kafka.sasl }}
{{- if and (not $scheduler) (not .topology) }}
{{- fail "Name the topology to run, such as --set topology=candles." }}
{{- end }}
{{- if and (eq .mode "live") (not .kafka.brokers) }}
{{- fail "Say where Kafka is, such as --set kafka.brokers=kafka:9092." }}
{{- end }}
{{- if and $scheduler (or .topology .inputs .outputs .params) }}
{{- fail "A scheduler takes no topology, inputs, outputs or params. Use scheduler.workflows and scheduler.settings." }}
{{- end }}
{{- if and (not $scheduler) (or .scheduler.workflows .scheduler.settings) }}
{{- fail "The values under scheduler need mode=scheduler." }}
{{- end }}
{{- if and (ne .mode "replay") .replay.schedule }}
{{- fail "replay.schedule needs mode=replay." }}
{{- end }}
{{- if and (ne .mode "replay") .replay.saveState }}
{{- fail "replay.saveState needs mode=replay. A live job is saved with tidemark snapshot." }}
{{- end }}
{{- if and .start (not (and .fromState (eq .mode "live"))) }}
{{- fail "start needs mode=live and fromState." }}
{{- end }}
{{- if and .s3.roleArn .s3.credentialsSecret.name }}
{{- fail "Give s3.roleArn or s3.credentialsSecret, not both." }}
{{- end }}
{{- if and .s3.roleArn (not .serviceAccountName) }}
{{- fail "s3.roleArn needs the serviceAccountName that the role trusts." }}
{{- end }}
{{- if and .files .configMaps }}
{{- fail "Give the project in files or in configMaps, not in both." }}
{{- end }}
{{- if and (or $sasl.mechanism $sasl.username $sasl.passwordSecret.name) (not (and $sasl.mechanism $sasl.username $sasl.passwordSecret.name)) }}
{{- fail "A login needs all of kafka.sasl.mechanism, kafka.sasl.username and kafka.sasl.passwordSecret.name." }}
{{- end }}
{{- if and .kafka.tls.disabled (or .kafka.tls.enabled .kafka.tls.caSecret.name .kafka.tls.clientSecret.name) }}
{{- fail "kafka.tls.disabled cannot go with the other values of kafka.tls." }}
{{- end }}
{{- if and (eq $sasl.mechanism "oauthbearer") (not $sasl.tokenUrl) }}
{{- fail "oauthbearer needs kafka.sasl.tokenUrl." }}
{{- end }}
{{- range $name, $value := .env }}
{{- $secretName := regexMatch "(?i)(PASSWORD|PASSWD|SECRET|TOKEN|_AUTH|(API|ACCESS|SECRET|PRIVATE)_?KEY)$|^TIDEMARK_WEBHOOK_URL$" $name }}
{{- if or $secretName (regexMatch "(?i)://[^/@]*:[^/]*@|(^|[?&; ])password=" (toString $value)) }}
{{- fail (printf "env.%s would show a secret to all who can read the pod. Put it in a Secret, and name that in secretEnv." $name) }}
{{- end }}
{{- end }}
{{- if and (ne .autoscaling.kind "none") (ne .mode "live") }}
{{- fail "Only a live job scales by itself. Set autoscaling.kind=none." }}
{{- end }}
{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas." }}
{{- end }}
{{- if and (eq .autoscaling.kind "keda") (not .appId) }}
{{- fail "KEDA reads the lag of the job's consumer group. Set appId to its name: for a job that has run with none, the name in its topology(...)." }}
{{- end }}
{{- if and $scheduler (not .scheduler.historySecret.name) (or (gt (int .replicas) 1) (not .persistence.enabled)) }}
{{- fail "Each scheduler would have its own history, or lose it, and so double or skip runs. Set scheduler.historySecret.name, or keep one replica with persistence." }}
{{- end }}
{{- end }}
