nameOverride: ""
fullnameOverride: ""

# Build both images from deploy/Containerfile, and push them where the cluster can pull them.
image:
  repository: localhost/streampz-worker
  tag: ""  # The chart's appVersion if empty.
  digest: ""  # Takes the tag's place.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Not used under autoscaling. Workers beyond the number of input partitions sit idle.
replicaCount: 1

registry:
  # Such as s3://bucket/models. If empty, the registry is the root folder of existingClaim.
  url: ""
  existingClaim: streampz-registry
  channel: production
  # Seconds between a worker's looks at the channel, and at a host index's URL.
  interval: 30
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.
  existingSecret: ""

kafka:
  # KEDA connects from its own namespace, so give full names: kafka.NAMESPACE.svc:9092.
  brokers: kafka.kafka.svc:9092
  input: photometry  # One topic, or several with commas.
  inputPattern: ""  # Takes the place of input.
  output: redshifts
  deadLetter: ""  # OUTPUT.dead-letter if empty.
  group: ""  # streampz.OUTPUT if empty.
  tls:
    enabled: false
    caSecret: ""  # Holds ca.crt. The system's authorities if empty.
    clientSecret: ""  # Holds tls.crt and tls.key, for mutual TLS.
  sasl:
    mechanism: ""  # SCRAM-SHA-256 or SCRAM-SHA-512; or, with TLS, PLAIN or OAUTHBEARER.
    username: ""  # For OAUTHBEARER, the client's id.
    existingSecret: ""  # Holds password: for OAUTHBEARER, the client's secret.
    tokenUrl: ""  # For OAUTHBEARER.
    scope: ""  # For OAUTHBEARER, if the token endpoint needs one.

# Another cluster for results and dead letters. It inherits nothing from kafka.
outputKafka:
  brokers: ""
  tls:
    enabled: false
    caSecret: ""
    clientSecret: ""
  sasl:
    mechanism: ""
    username: ""
    existingSecret: ""
    tokenUrl: ""
    scope: ""

# Any other option of `streampz serve`, such as {format: ztf, exactly_once: true}. This becomes a ConfigMap: no secrets.
config: {}

# The index from `streampz hosts build`. Workers take up a new file in its place, with no restart.
hostIndex:
  # Such as s3://bucket/legacy.hosts, with the registry's credentials, or https://example.org/legacy.hosts.
  # One with a password or a signature goes in extraEnv instead, as STREAMPZ_HOSTS.
  url: ""
  # Or a volume, which is mounted read-only.
  existingClaim: ""
  path: hosts.idx  # Within the volume.
  # More indexes to lay over it, such as nearby galaxies with spectra: URLs, or paths within the volume.
  layers: []
  # The limit of the emptyDir in which a worker keeps its copies. Allow twice their size; no limit if empty.
  scratchSize: ""

# Probes and metrics.
http:
  host: 0.0.0.0
  port: 8080

# Thread counts are the CPU limit rounded down, or the request if there is no limit.
resources:
  requests:
    cpu: 500m
    memory: 512Mi
  limits:
    cpu: 1
    memory: 1Gi

# A worker needs up to 35 seconds to deliver its batch, commit and leave the group.
terminationGracePeriodSeconds: 45

probes:
  startup: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
  readiness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}

# Together these meet the restricted pod-security profile.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

serviceAccount:
  create: true
  name: ""
  annotations: {}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

autoscaling:
  # none, keda (on consumer lag) or hpa (on CPU).
  mode: none
  minReplicas: 1
  maxReplicas: 8
  # Each change of size moves partitions, so shrink slowly.
  scaleDownSeconds: 600
  keda:
    lagThreshold: 2000  # Messages of lag for each worker. Lower it if messages are batches.
    metadata: {}  # More settings for KEDA's Kafka scaler.
  hpa:
    cpuUtilization: 70  # Percent of the request.

retrain:
  enabled: false
  schedule: "0 14 * * *"
  timeZone: Etc/UTC
  # A URL, or a path in existingClaim, which is mounted at /data. If empty, the model rests on simulation.
  catalog: /data/spectroscopic.parquet
  holdout: ""
  target: ""  # Photometry like the stream's, which the model is fitted to.
  existingClaim: streampz-training
  recipe: lsst  # A name, or a file under /data.
  channel: ""  # registry.channel if empty.
  extraArgs: []
  # Credentials that may write, in place of registry.existingSecret.
  existingSecret: ""
  activeDeadlineSeconds: 14400
  image:
    repository: localhost/streampz-training
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
  resources:
    requests:
      cpu: 2
      memory: 2Gi
    limits:
      cpu: 2
      memory: 4Gi
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# The first two need the Prometheus Operator, and whatever labels its selectors look for.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # By alert, such as {StreampzLagging: {threshold: 60, for: 5m, severity: critical}, StreampzDriftCells: {enabled: false}}.
  overrides: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # Who may read probes and metrics, besides `helm test`.
  ingressFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # TCP ports allowed besides DNS and the ports in `brokers`: the object store, a schema registry, advertised listeners.
  egressPorts: [443]
  # Where those ports may be. Anywhere if empty.
  egressTo: []
