apiVersion: 1
providers:
  - {name: streampz, type: file, options: {path: /etc/dashboards}}
