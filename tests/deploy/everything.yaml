# Values that turn on all that values-production.yaml leaves off.
image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
imagePullSecrets: [{name: pull}]
registry: {url: "s3://bucket/models", existingSecret: reader}
kafka:
  brokers: "a.example:9093,b.example:9094"
  inputPattern: 'ztf_\d+_"public"'
  deadLetter: refused
  tls: {enabled: true, caSecret: ca, clientSecret: client}
  sasl: {mechanism: SCRAM-SHA-512, username: "007", existingSecret: login}
outputKafka:
  brokers: own.example
  tls: {enabled: true, caSecret: own-ca}
  sasl: {mechanism: OAUTHBEARER, username: us, existingSecret: own-login, tokenUrl: "https://own.example/token", scope: write}
config: {format: rubin, max_message_bytes: 16777216, session_timeout: 7.5, exactly_once: false}
hostIndex: {existingClaim: hosts, layers: ["s3://bucket/nearby.hosts"], scratchSize: 4Gi}
serviceAccount: {name: photoz, annotations: {role: reader}}
podAnnotations: {note: "yes"}
podLabels: {team: "123"}
nodeSelector: {pool: science}
tolerations: [{key: spot, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
extraEnv: [{name: TZ, value: UTC}]
extraVolumes: [{name: schemas, configMap: {name: schemas}}]
extraVolumeMounts: [{name: schemas, mountPath: /schemas}]
retrain:
  catalog: s3://bucket/spectroscopic.parquet
  holdout: s3://bucket/holdout.parquet
  channel: staging
  existingSecret: writer
  extraArgs: [--seed=3]
  extraEnv: [{name: TZ, value: UTC}]
  extraVolumes: [{name: recipes, configMap: {name: recipes}}]
  extraVolumeMounts: [{name: recipes, mountPath: /recipes}]
serviceMonitor: {labels: {release: prometheus}}
prometheusRule:
  overrides:
    StreampzLagging: {threshold: 1000000, for: 1m, severity: critical}
    StreampzDriftCells: {enabled: false}
networkPolicy:
  enabled: true
  egressTo: [{namespaceSelector: {}}]
