# One release runs one thing: a topology `live` on Kafka, a `replay` of one, or the `scheduler` of workflows.
mode: live

# A name under topologies/, or the path of a module.
topology: ""
# The live job's name in Kafka. The default is the name that the topology gives itself.
appId: ""
# By the name of the source or sink. Live: topics, where their names differ. In a replay: paths.
inputs: {}
outputs: {}
params: {}
# Stateful steps whose state this upgrade may drop.
dropState: []
# Table steps whose functions this upgrade edits, and which are still given the same rows.
keepState: []
# Sinks that this upgrade may give another topic.
moveSink: []
# Lets this upgrade go back to an earlier plan of the job while the later one's pods run.
rollback: false
# The snapshot that a new job or a replay begins from: an s3:// URL, or a path in one of `volumes`.
fromState: ""
# By source: where such a job begins in a topic with no time. earliest, latest or a Kafka timestamp.
start: {}

# No image is published. Build one, and name it here.
image:
  repository: localhost/tidemark
  # The default is the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A project that is not in the image: its files by path, such as topologies/job.ts and schemas/trade.avsc ...
files: {}
# ... or ConfigMaps of your own by folder, such as { topologies: my-topologies, schemas: my-schemas }.
configMaps: {}

# Each `...Secret` names a Secret in the release's namespace, and a key in it.
kafka:
  # host:port, as a list or with commas between.
  brokers: ""
  tls:
    # A login implies it, and so does either Secret below.
    enabled: false
    # Logs in without TLS, to a SASL_PLAINTEXT listener.
    disabled: false
    caSecret: { name: "", key: ca.crt }
    clientSecret: { name: "", certKey: tls.crt, keyKey: tls.key }
  sasl:
    # plain, scram-sha-256, scram-sha-512 or oauthbearer.
    mechanism: ""
    # For oauthbearer, these two are the client's id and secret.
    username: ""
    passwordSecret: { name: "", key: password }
    tokenUrl: ""
    scope: ""

registry:
  url: ""
  # With false, schemas are only looked up.
  register: true
  caSecret: { name: "", key: ca.crt }
  username: ""
  passwordSecret: { name: "", key: password }
  tokenSecret: { name: "", key: token }

# For s3:// paths. With no Secret and no role here, the pod has what serviceAccountName or its node gives it.
s3:
  # Of a server that is not Amazon's.
  endpoint: ""
  region: ""
  caSecret: { name: "", key: ca.crt }
  credentialsSecret: { name: "", idKey: AWS_ACCESS_KEY_ID, secretKey: AWS_SECRET_ACCESS_KEY }
  # A role that trusts the tokens of serviceAccountName.
  roleArn: ""

console:
  # With no name the chart makes a token, and keeps it across upgrades.
  tokenSecret: { name: "", key: token }

replicas: 1
# Of each pod. With 0, a live job takes one and a replay chooses.
threads: 0
# Of a new live job. With 0, as many as its widest source has partitions, up to 64.
tasks: 0
# Standby copies of each task's state, kept on other workers.
standbys: 0
logLevel: info

# State and buffers take half of the memory limit.
resources:
  requests: { cpu: 500m, memory: 1Gi }
  limits: { memory: 1Gi }

# Kubernetes does not let an upgrade change these.
persistence:
  enabled: true
  size: 10Gi
  storageClass: ""

# Time for a last checkpoint and the hand-over of tasks. A scheduler's steps get all but 10 s of it to finish.
terminationGracePeriodSeconds: 60

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Runs `tidemark plan --check` with the new topology, and stops the upgrade if it does not fit the job's state.
upgradeCheck:
  enabled: true
  timeoutSeconds: 240

autoscaling:
  # none, hpa (on CPU) or keda (on lag).
  kind: none
  minReplicas: 1
  maxReplicas: 4
  cpuPercent: 70
  # Records waiting for each pod.
  lag: 100000

replay:
  # With a cron schedule the replay is a CronJob. Without, a Job runs at each install and upgrade.
  schedule: ""
  timeZone: Etc/UTC
  retries: 0
  # append or replace, for an output folder or table that already holds data.
  ifExists: ""
  # Where to save the state for the next run. It may be the same as fromState.
  saveState: ""

scheduler:
  # Names or paths. The default is every workflow under topologies/.
  workflows: []
  # The content of the settings file. A change needs no restart.
  settings: {}
  # The URL of a PostgreSQL database for the history. More than one replica needs it.
  historySecret: { name: "", key: url }
  webhookSecret: { name: "", key: url }
  # The URL of an SMTP server. TIDEMARK_MAIL_FROM and TIDEMARK_ALERT_TO go in env.
  smtpSecret: { name: "", key: url }

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

# The dashboards show every job, so turn them on in one release only.
dashboards:
  enabled: false
  labels: { grafana_dashboard: "1" }

networkPolicy:
  enabled: false
  # The peers that may reach the port of the console and the metrics. With none, only kubectl port-forward does.
  from: []
  # With any rule here, all other traffic out is denied, except DNS.
  egress: []

# Every flag of the command has a variable, such as TIDEMARK_COMPRESSION: zstd. A secret is refused here.
env: {}
# Variables from Secrets, such as TIDEMARK_CONNECTION_SHOP: { name: shop, key: url }.
secretEnv: {}

# These go into the pod as they are.
volumes: []
volumeMounts: []
serviceAccountName: ""
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
