{{/* The clusters in use, by the prefix of their options. */}}
{{- define "streampz.clusters" -}}
{{- $clusters := dict "" .Values.kafka }}
{{- if .Values.outputKafka.brokers }}{{ $_ := set $clusters "output_" .Values.outputKafka }}{{ end }}
{{- toJson $clusters }}
{{- end }}

{{/* The Secrets that are mounted under /secrets, by folder. Each gives only the keys that are needed. */}}
{{- define "streampz.tlsSecrets" -}}
{{- $secrets := dict }}
{{- range $prefix, $cluster := include "streampz.clusters" . | fromJson }}
{{- $folder := replace "_" "-" $prefix }}
{{- with $cluster.tls.caSecret }}{{ $_ := set $secrets (print $folder "ca") (dict "name" . "keys" (list "ca.crt")) }}{{ end }}
{{- with $cluster.tls.clientSecret }}{{ $_ := set $secrets (print $folder "client") (dict "name" . "keys" (list "tls.crt" "tls.key")) }}{{ end }}
{{- end }}
{{- toJson $secrets }}
{{- end }}

{{/* The host indexes as a worker finds them, the uppermost first. */}}
{{- define "streampz.hostIndexes" -}}
{{- $index := .Values.hostIndex }}
{{- $found := list }}
{{- range append $index.layers ($index.url | default (ternary $index.path "" (ne $index.existingClaim ""))) | compact }}
{{- if not (or (contains "://" .) $index.existingClaim) }}{{ fail (printf "hostIndex: %s is no URL, so it needs hostIndex.existingClaim" .) }}{{ end }}
{{- $found = append $found (ternary . (print "/hosts/" .) (contains "://" .)) }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* The options of `streampz serve`. A string as JSON is a TOML string too. */}}
{{- define "streampz.config" -}}
model = {{ printf "%s#%s" (include "streampz.registry" .) .Values.registry.channel | toJson }}
model_interval = {{ .Values.registry.interval | toJson }}
hosts_scratch = "/scratch"
http_host = {{ .Values.http.host | toJson }}
http_port = {{ .Values.http.port | toJson }}
{{- if .Values.kafka.inputPattern }}
input_pattern = {{ .Values.kafka.inputPattern | toJson }}
{{- else }}
input = {{ .Values.kafka.input | toJson }}
{{- end }}
output = {{ .Values.kafka.output | toJson }}
group = {{ include "streampz.group" . | toJson }}
{{- with .Values.kafka.deadLetter }}
dead_letter = {{ toJson . }}
{{- end }}
{{- with include "streampz.hostIndexes" . | fromJsonArray }}
hosts = {{ ternary (first .) . (eq (len .) 1) | toJson }}
{{- end }}
{{- range $prefix, $cluster := include "streampz.clusters" . | fromJson }}
{{- $folder := print "/secrets/" (replace "_" "-" $prefix) }}
{{ $prefix }}brokers = {{ toJson $cluster.brokers }}
{{- if $cluster.tls.enabled }}
{{ $prefix }}tls = true
{{- end }}
{{- if $cluster.tls.caSecret }}
{{ $prefix }}tls_ca = "{{ $folder }}ca/ca.crt"
{{- end }}
{{- if $cluster.tls.clientSecret }}
{{ $prefix }}tls_cert = "{{ $folder }}client/tls.crt"
{{ $prefix }}tls_key = "{{ $folder }}client/tls.key"
{{- end }}
{{- with $cluster.sasl.mechanism }}
{{ $prefix }}sasl_mechanism = {{ toJson . }}
{{- end }}
{{- end }}
{{- range $key, $value := .Values.config }}
{{ $key }} = {{ toJson $value }}
{{- end }}
{{- end }}
