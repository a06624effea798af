{{- if .Values.prometheusRule.enabled }}
{{- /* The operator names the job after the Service. */}}
{{- $job := include "streampz.fullname" . }}
{{- $selector := printf "job=%q, namespace=%q" $job .Release.Namespace }}
{{- $group := first (.Files.Get "files/alerts.yaml" | replace "job=\"streampz\"" $selector | fromYaml).groups }}
{{- $overrides := deepCopy .Values.prometheusRule.overrides }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- $override := get $overrides $rule.alert | default dict }}
{{- $_ := unset $overrides $rule.alert }}
{{- $_ := merge $rule.labels (dict "job" $job "namespace" $.Release.Namespace) }}
{{- with $override.for }}{{ $_ := set $rule "for" . }}{{ end }}
{{- with $override.severity }}{{ $_ := set $rule.labels "severity" . }}{{ end }}
{{- if hasKey $override "threshold" }}
{{- $ending := "> [0-9.]+$" }}
{{- if not (regexMatch $ending $rule.expr) }}{{ fail (printf "prometheusRule.overrides: %s has no threshold" $rule.alert) }}{{ end }}
{{- $_ := set $rule "expr" (regexReplaceAll $ending $rule.expr (print "> " $override.threshold)) }}
{{- end }}
{{- if dig "enabled" true $override }}{{ $rules = append $rules $rule }}{{ end }}
{{- end }}
{{- with keys $overrides }}{{ fail (printf "prometheusRule.overrides: there is no alert %s; see files/alerts.yaml" (join ", " .)) }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "streampz.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
