{{- if .Values.retrain.enabled }}
{{- $retrain := .Values.retrain }}
{{- $data := and $retrain.existingClaim (regexMatch "[\"=]/data[/\"]" (list $retrain.catalog $retrain.holdout $retrain.target $retrain.recipe $retrain.extraArgs | toJson)) -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "streampz.metadata" (dict "root" . "suffix" "-retrain") | nindent 2 }}
spec:
  schedule: {{ $retrain.schedule | quote }}
  timeZone: {{ $retrain.timeZone | quote }}
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: {{ int $retrain.activeDeadlineSeconds }}
      template:
        metadata:
          labels:
            {{- merge (dict "app.kubernetes.io/component" "retrain") (include "streampz.releaseLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 12 }}
        spec:
          {{- include "streampz.pod" . | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: retrain
              {{- include "streampz.container" (dict "root" . "image" $retrain.image "resources" $retrain.resources) | nindent 14 }}
              command: [streampz]
              args:
                - retrain
                {{- with $retrain.catalog }}
                - {{ quote . }}
                {{- end }}
                - {{ print "--registry=" (include "streampz.registry" .) | quote }}
                - {{ print "--channel=" ($retrain.channel | default .Values.registry.channel) | quote }}
                - --threads={{ include "streampz.threads" $retrain.resources }}
                {{- with $retrain.recipe }}
                - {{ print "--recipe=" . | quote }}
                {{- end }}
                {{- with $retrain.holdout }}
                - {{ print "--holdout=" . | quote }}
                {{- end }}
                {{- with $retrain.target }}
                - {{ print "--target=" . | quote }}
                {{- end }}
                {{- range $retrain.extraArgs }}
                - {{ quote . }}
                {{- end }}
              env:
                {{- include "streampz.threadEnv" $retrain.resources | trim | nindent 16 }}
                {{- with $retrain.extraEnv }}
                {{- toYaml . | nindent 16 }}
                {{- end }}
              {{- with $retrain.existingSecret | default .Values.registry.existingSecret }}
              envFrom:
                - secretRef:
                    name: {{ quote . }}
              {{- end }}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                {{- if not .Values.registry.url }}
                - {name: registry, mountPath: /registry}
                {{- end }}
                {{- if $data }}
                - {name: data, mountPath: /data, readOnly: true}
                {{- end }}
                {{- with $retrain.extraVolumeMounts }}
                {{- toYaml . | nindent 16 }}
                {{- end }}
          volumes:
            - name: tmp
              emptyDir: {}
            {{- if not .Values.registry.url }}
            - name: registry
              persistentVolumeClaim:
                claimName: {{ .Values.registry.existingClaim | quote }}
            {{- end }}
            {{- if $data }}
            - name: data
              persistentVolumeClaim:
                claimName: {{ $retrain.existingClaim | quote }}
                readOnly: true
            {{- end }}
            {{- with $retrain.extraVolumes }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
{{- end }}
