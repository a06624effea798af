apiVersion: v1
kind: Pod
metadata:
  {{- include "streampz.metadata" (dict "root" . "suffix" "-test" "labels" (dict "app.kubernetes.io/component" "test")) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "streampz.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- $resources := dict "requests" (dict "cpu" "50m" "memory" "32Mi") "limits" (dict "cpu" "500m" "memory" "64Mi") }}
      {{- include "streampz.container" (dict "root" . "image" .Values.image "resources" $resources) | nindent 6 }}
      command:
        - python
        - -c
        - |
          import re, sys
          from urllib.request import urlopen

          urlopen(sys.argv[1] + "/readyz", timeout=10)
          metrics = urlopen(sys.argv[1] + "/metrics", timeout=10).read().decode()
          model = re.search(r'streampz_model_info\{digest="(\w+)"', metrics) or sys.exit("the worker has no model")
          if "\nstreampz_format_mismatch 1" in metrics:
              sys.exit("the worker can read almost none of its messages; check config.format")
          print("a worker is connected to Kafka, with model", model[1])
      args:
        - http://{{ include "streampz.fullname" . }}:{{ .Values.http.port }}
