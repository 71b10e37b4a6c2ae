{{/* Where the three services are, as JSON: the values, or the trial's own. */}}
{{- define "slipway.services" -}}
{{- if .Values.trial.enabled -}}
{{- $name := include "slipway.name" . -}}
{{- $secret := print $name "-trial" -}}
{{- dict
  "rabbitmq" (dict "existingSecret" $secret "urlKey" "amqp-url" "managementUrlKey" "management-url")
  "redis" (dict "existingSecret" $secret "urlKey" "redis-url")
  "s3" (dict "existingSecret" $secret "artifactsUrl" "s3://slipway/artifacts" "region" "us-east-1" "endpoint" (printf "http://%s-s3:8333" $name))
  | toJson -}}
{{- else -}}
{{- $_ := required "set s3.artifactsUrl, or trial.enabled=true for servers of the chart's own" .Values.s3.artifactsUrl -}}
{{- pick .Values "rabbitmq" "redis" "s3" | toJson -}}
{{- end -}}
{{- end }}

{{/* Takes a variable's name, a Secret and a key. */}}
{{- define "slipway.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}
{{- end }}

{{- define "slipway.fleetEnv" -}}
{{- $services := include "slipway.services" . | fromJson -}}
{{ include "slipway.secretVariable" (list "SLIPWAY_AMQP_URL" $services.rabbitmq.existingSecret $services.rabbitmq.urlKey) }}
{{ include "slipway.secretVariable" (list "SLIPWAY_REDIS_URL" $services.redis.existingSecret $services.redis.urlKey) }}
{{- with $services.s3 }}
- {name: SLIPWAY_ARTIFACTS_URL, value: {{ quote .artifactsUrl }}}
- {name: AWS_REGION, value: {{ quote .region }}}
{{- with .endpoint }}
- {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
{{- end }}
{{- with .existingSecret }}
{{ include "slipway.secretVariable" (list "AWS_ACCESS_KEY_ID" . "AWS_ACCESS_KEY_ID") }}
{{ include "slipway.secretVariable" (list "AWS_SECRET_ACCESS_KEY" . "AWS_SECRET_ACCESS_KEY") }}
{{- end }}
{{- end }}
{{- end }}

{{/* The same for every pod, since each process applies its own figure to a shared limit. */}}
{{- define "slipway.env" -}}
{{- $fixed := dict "sandbox" .Values.sandbox "cache_dir" "/var/cache/slipway" "export_root" "/exports" "log_format" "json" }}
{{- range $key, $value := mergeOverwrite $fixed .Values.settings }}
{{- if kindIs "map" $value }}
{{- range $name, $limit := $value }}
- {name: SLIPWAY_{{ upper $key }}__{{ upper $name }}, value: {{ toJson $limit | quote }}}
{{- end }}
{{- else }}
{{- /* toJson, because Go prints a large number with an exponent. */}}
- {name: SLIPWAY_{{ upper $key }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
{{- end }}
{{- end }}
{{- with .Values.env }}
{{ toYaml . }}
{{- end }}
{{- end }}
