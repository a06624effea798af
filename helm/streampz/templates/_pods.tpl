{{/* What the worker's, the retraining job's and the test's pods have in common. */}}
{{- define "streampz.pod" -}}
serviceAccountName: {{ include "streampz.serviceAccountName" . }}
automountServiceAccountToken: false
{{- /* A Service named streampz-http would otherwise set STREAMPZ_HTTP_PORT. */}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root context, an image and resources. */}}
{{- define "streampz.container" -}}
{{- $version := ternary (printf "@%s" .image.digest) (printf ":%s" (.image.tag | default .root.Chart.AppVersion)) (ne .image.digest "") -}}
image: {{ print .image.repository $version | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .root.Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .resources | nindent 2 }}
{{- end }}

{{/* Takes resources. Libraries count the node's cores, and threads beyond the quota only get throttled. */}}
{{- define "streampz.threads" -}}
{{- $cpu := (.limits).cpu | default (.requests).cpu | default 1 | toString }}
{{- ternary (divf (trimSuffix "m" $cpu) 1000) (float64 $cpu) (hasSuffix "m" $cpu) | floor | int | max 1 }}
{{- end }}

{{- define "streampz.threadEnv" -}}
{{- range list "STREAMPZ_THREADS" "NUMBA_NUM_THREADS" "OMP_NUM_THREADS" "OPENBLAS_NUM_THREADS" }}
- name: {{ . }}
  value: {{ include "streampz.threads" $ | quote }}
{{- end }}
{{- end }}
