apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "streampz.metadata" (dict "root" .) | nindent 2 }}
data:
  worker.toml: |
    {{- include "streampz.config" . | nindent 4 }}
