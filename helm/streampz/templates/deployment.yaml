{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- $secrets := include "streampz.tlsSecrets" . | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "streampz.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- if eq .Values.autoscaling.mode "none" }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  selector:
    matchLabels:
      {{- include "streampz.workerLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "streampz.workerLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "streampz.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "streampz.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ merge (deepCopy .) (dict "labelSelector" (dict "matchLabels" (include "streampz.workerLabels" $ | fromYaml))) | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: worker
          {{- include "streampz.container" (dict "root" . "image" .Values.image "resources" .Values.resources) | nindent 10 }}
          command: [streampz]
          args: [serve, --config, /etc/streampz/worker.toml]
          env:
            {{- include "streampz.threadEnv" .Values.resources | trim | nindent 12 }}
            {{- range $prefix, $cluster := include "streampz.clusters" . | fromJson }}
            {{- if $cluster.sasl.mechanism }}
            - name: STREAMPZ_{{ upper $prefix }}SASL_USERNAME
              value: {{ $cluster.sasl.username | quote }}
            - name: STREAMPZ_{{ upper $prefix }}SASL_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ $cluster.sasl.existingSecret | quote }}
                  key: password
            {{- end }}
            {{- with $cluster.sasl.tokenUrl }}
            - name: STREAMPZ_{{ upper $prefix }}SASL_TOKEN_URL
              value: {{ quote . }}
            {{- end }}
            {{- with $cluster.sasl.scope }}
            - name: STREAMPZ_{{ upper $prefix }}SASL_SCOPE
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.registry.existingSecret }}
          envFrom:
            - secretRef:
                name: {{ quote . }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.http.port }}
          {{- range $probe, $path := dict "startup" "/readyz" "readiness" "/readyz" "liveness" "/healthz" }}
          {{ $probe }}Probe:
            httpGet:
              path: {{ $path }}
              port: http
            {{- get $.Values.probes $probe | toYaml | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: scratch, mountPath: /scratch}
            - {name: config, mountPath: /etc/streampz, readOnly: true}
            {{- if not .Values.registry.url }}
            - {name: registry, mountPath: /registry, readOnly: true}
            {{- end }}
            {{- if .Values.hostIndex.existingClaim }}
            - {name: hosts, mountPath: /hosts, readOnly: true}
            {{- end }}
            {{- range $folder, $_ := $secrets }}
            - {name: {{ $folder }}, mountPath: /secrets/{{ $folder }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
        - name: scratch
          emptyDir: {{ with .Values.hostIndex.scratchSize }}{sizeLimit: {{ quote . }}}{{ else }}{}{{ end }}
        - name: config
          configMap:
            name: {{ include "streampz.fullname" . }}
        {{- if not .Values.registry.url }}
        - name: registry
          persistentVolumeClaim:
            claimName: {{ required "set registry.url or registry.existingClaim" .Values.registry.existingClaim | quote }}
        {{- end }}
        {{- with .Values.hostIndex.existingClaim }}
        - name: hosts
          persistentVolumeClaim:
            claimName: {{ quote . }}
            readOnly: true
        {{- end }}
        {{- range $folder, $secret := $secrets }}
        - name: {{ $folder }}
          secret:
            secretName: {{ quote $secret.name }}
            items:
              {{- range $secret.keys }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
