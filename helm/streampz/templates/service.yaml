apiVersion: v1
kind: Service
metadata:
  {{- include "streampz.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    {{- include "streampz.workerLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.http.port }}
      targetPort: http
