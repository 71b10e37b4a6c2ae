{{- define "slipway.trialRedis" -}}
command: [redis-server]
args: [/etc/redis/redis.conf, --dir, /data, --appendonly, "yes", --maxmemory-policy, noeviction]
{{- end }}

{{- if .Values.trial.enabled }}
{{- $conf := dict "secretName" (print (include "slipway.name" .) "-trial") "items" (list (dict "key" "redis.conf" "path" "redis.conf")) }}
{{- include "slipway.trialServer" (dict
  "root" .
  "name" "redis"
  "user" 999
  "ports" (dict "main" 6379)
  "dataPath" "/data"
  "container" (include "slipway.trialRedis" .)
  "volume" (dict "name" "conf" "secret" $conf)
  "mount" (dict "name" "conf" "mountPath" "/etc/redis")
) }}
{{- end }}
