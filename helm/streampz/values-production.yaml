# Needs KEDA and the Prometheus Operator. Add your own file for the images, brokers, registry and catalogue.
retrain:
  enabled: true

podDisruptionBudget:
  enabled: true

autoscaling:
  mode: keda
  minReplicas: 2

resources:
  requests:
    cpu: 1
    memory: 1Gi

topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway

serviceMonitor:
  enabled: true
prometheusRule:
  enabled: true
dashboard:
  enabled: true
