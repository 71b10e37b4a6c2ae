{{- define "slipway.trialRabbitmq" -}}
env:
  - {name: RABBITMQ_DEFAULT_USER, value: slipway}
  {{- include "slipway.secretVariable" (list "RABBITMQ_DEFAULT_PASS" (print (include "slipway.name" .) "-trial") "rabbitmq-password") | nindent 2 }}
{{- end }}

{{- if .Values.trial.enabled }}
{{- /* The home folder is not on the claim: fsGroup could open Erlang's cookie to the group, which Erlang refuses. */}}
{{- include "slipway.trialServer" (dict
  "root" .
  "name" "rabbitmq"
  "user" 999
  "ports" (dict "main" 5672 "management" 15672)
  "dataPath" "/var/lib/rabbitmq/mnesia"
  "container" (include "slipway.trialRabbitmq" .)
  "volume" (dict "name" "home" "emptyDir" dict)
  "mount" (dict "name" "home" "mountPath" "/var/lib/rabbitmq")
) }}
{{- end }}
