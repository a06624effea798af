{{- define "streampz.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* A CronJob's name may have 52 characters, and "-retrain" takes 8. A hash keeps long names apart. */}}
{{- define "streampz.fullname" -}}
{{- $name := include "streampz.name" . }}
{{- $full := .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name)) }}
{{- if gt (len $full) 44 }}{{ trunc 37 $full | trimSuffix "-" }}-{{ sha256sum $full | trunc 6 }}{{ else }}{{ $full }}{{ end }}
{{- end }}

{{- define "streampz.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (ternary (include "streampz.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "streampz.releaseLabels" -}}
app.kubernetes.io/name: {{ include "streampz.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "streampz.workerLabels" -}}
{{ include "streampz.releaseLabels" . }}
app.kubernetes.io/component: worker
{{- end }}

{{- define "streampz.labels" -}}
{{ include "streampz.releaseLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root context, with an optional suffix and extra labels. */}}
{{- define "streampz.metadata" -}}
name: {{ include "streampz.fullname" .root }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "streampz.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "streampz.registry" -}}
{{ .Values.registry.url | default "/registry" }}
{{- end }}

{{- define "streampz.group" -}}
{{ .Values.kafka.group | default (printf "streampz.%s" .Values.kafka.output) }}
{{- end }}
