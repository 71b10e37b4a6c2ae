# docs/operating/kubernetes.md is the manual. No value here is a secret: those come from Secrets that you make.

image:
  # Build deploy/Dockerfile, and push it where the cluster can pull it.
  repository: slipway
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# modal or daytona. `local` and `docker` need privileges that a restricted pod does not have.
sandbox: modal

# Secrets whose every key becomes a variable of the workers and the enqueue Job, such as
# MODAL_TOKEN_ID, MODAL_TOKEN_SECRET, DAYTONA_API_KEY, GITHUB_TOKEN and OPENAI_API_KEY.
existingSecrets: []

rabbitmq:
  existingSecret: slipway-services
  # amqp://user:password@host:5672
  urlKey: amqp-url
  # http://user:password@host:15672/ or .../VHOST. Only KEDA reads it.
  managementUrlKey: management-url

redis:
  existingSecret: slipway-services
  # redis://:password@host:6379
  urlKey: redis-url

s3:
  # s3://bucket/prefix
  artifactsUrl: ""
  region: us-east-1
  # For a store that is not AWS.
  endpoint: ""
  # Holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for a service account's role.
  existingSecret: ""

# Slipway's own settings, the same in every pod. For example, max_sandboxes: {modal: 200}.
settings:
  namespace: slipway

# A Deployment each, laid over poolDefaults. Set one to null to drop it.
pools:
  source:
    stages: [source]
    concurrency: 2
    autoscaling: {maxReplicas: 4}
  sandbox:
    stages: [bootstrap, contrast, verify, audit]
    concurrency: 8
    graceSec: 300
  author:
    stages: [author]
    autoscaling: {maxReplicas: 4}

poolDefaults:
  # Sandboxes at once. Model calls get four times as many slots.
  concurrency: 4
  # Without KEDA.
  replicas: 1
  # With KEDA. jobsPerPod, the queued and running jobs that justify one pod, defaults to its slots.
  autoscaling:
    minReplicas: 1
    maxReplicas: 20
  # How long running stages get after SIGTERM. The pod gets 20 seconds more.
  graceSec: 120
  # For the disruption budget.
  maxUnavailable: 25%
  # Git mirrors and GitHub's answers. A pod that passes it is replaced.
  cacheSize: 20Gi
  # Added to the list above, for this pool alone.
  existingSecrets: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# It is never autoscaled: with no collector, nothing is exported and the fleet's metrics are gone.
collector:
  replicas: 1
  concurrency: 4
  graceSec: 25
  maxUnavailable: 1
  cacheSize: 5Gi
  # A PersistentVolumeClaim for destinations that are folders. Without one, only s3:// works.
  exportClaim: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# `producer serve`, for a trainer: rollouts at http://NAME-serve:8321, on the sandbox above.
serve:
  enabled: false
  # A PersistentVolumeClaim, and the dataset's folder in it. The solve rates are written there.
  datasetClaim: ""
  path: .
  # Only this split's tasks, if set.
  split: ""
  # A Secret whose key `token` the clients must send.
  tokenSecret: ""
  maxRollouts: 256
  # Gradings at once.
  concurrency: 32
  graceSec: 120
  cacheSize: 5Gi
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 8Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

keda:
  enabled: false
  pollingIntervalSec: 15
  # How long the load must stay lower before pods are removed.
  scaleDownAfterSec: 300

metrics:
  # "[::]" on an IPv6 cluster.
  host: 0.0.0.0
  port: 9464

serviceMonitor:
  enabled: false
  interval: 30s
  # Those that your Prometheus selects by.
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: true
  labels: {grafana_dashboard: "1"}

# A Job that runs `producer enqueue`. It runs again when it changes.
enqueue:
  enabled: false
  # When to add what has been merged since, in cron's form and in UTC, such as "0 3 * * 1".
  schedule: ""
  # The campaign file's content.
  campaign: {}
  # Files that the campaign names, such as a list of URLs or a prompt: name and text.
  files: {}
  cacheSize: 20Gi
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

serviceAccount:
  # One that exists. If empty, the chart makes one.
  name: ""
  annotations: {}

# For all of Slipway's own pods.
podAnnotations: {}
podLabels: {}
env: []
volumes: []
volumeMounts: []

# Single-node servers, in place of `rabbitmq`, `redis` and `s3` above. They have no replicas and no TLS.
trial:
  enabled: false
  # The cluster's default, if empty.
  storageClass: ""
  rabbitmq:
    image: rabbitmq:4.2-management
    storage: 2Gi
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  redis:
    image: redis:7.2
    storage: 2Gi
    resources:
      requests: {cpu: 100m, memory: 256Mi}
  s3:
    image: chrislusf/seaweedfs:4.18
    storage: 20Gi
    resources:
      requests: {cpu: 100m, memory: 256Mi}
