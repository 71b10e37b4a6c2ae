{{- if .Values.trial.enabled }}
{{- $name := include "slipway.name" . }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (print $name "-trial")).data | default dict }}
{{- /* Letters and digits, so that they need no escaping in a URL. */}}
{{- $rabbitmq := get $old "rabbitmq-password" | b64dec | default (randAlphaNum 32) }}
{{- $redis := get $old "redis-password" | b64dec | default (randAlphaNum 32) }}
{{- $s3 := get $old "AWS_SECRET_ACCESS_KEY" | b64dec | default (randAlphaNum 32) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "slipway.metadata" (list . "trial") | nindent 2 }}
  annotations:
    {{- /* The volumes outlive the release, and RabbitMQ's remembers its first password. */}}
    helm.sh/resource-policy: keep
data:
  rabbitmq-password: {{ b64enc $rabbitmq }}
  amqp-url: {{ printf "amqp://slipway:%s@%s-rabbitmq:5672" $rabbitmq $name | b64enc }}
  {{- /* KEDA calls from another namespace. */}}
  management-url: {{ printf "http://slipway:%s@%s-rabbitmq.%s.svc:15672/" $rabbitmq $name .Release.Namespace | b64enc }}
  redis-password: {{ b64enc $redis }}
  redis-url: {{ printf "redis://:%s@%s-redis:6379" $redis $name | b64enc }}
  redis.conf: {{ printf "requirepass %s\n" $redis | b64enc }}
  AWS_ACCESS_KEY_ID: {{ b64enc "slipway" }}
  AWS_SECRET_ACCESS_KEY: {{ b64enc $s3 }}
{{- end }}
