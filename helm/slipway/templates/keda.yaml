{{- if .Values.keda.enabled }}
{{- $release := include "slipway.name" . }}
{{- $rabbitmq := (include "slipway.services" . | fromJson).rabbitmq }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "slipway.metadata" (list . "rabbitmq") | nindent 2 }}
spec:
  secretTargetRef:
    - parameter: host
      name: {{ quote $rabbitmq.existingSecret }}
      key: {{ quote $rabbitmq.managementUrlKey }}
{{- range $name, $pool := include "slipway.pools" . | fromJson }}
{{- $queues := has "source" $pool.stages | ternary (prepend $pool.stages "expand") $pool.stages }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "slipway.metadata" (list $ (print "worker-" $name)) | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ $release }}-worker-{{ $name }}
  minReplicaCount: {{ int $pool.autoscaling.minReplicas }}
  maxReplicaCount: {{ int $pool.autoscaling.maxReplicas }}
  pollingInterval: {{ int $.Values.keda.pollingIntervalSec }}
  cooldownPeriod: {{ int $.Values.keda.scaleDownAfterSec }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ int $.Values.keda.scaleDownAfterSec }}
  triggers:
    {{- /* One sum: the stages share a pod's slots, and of several triggers only the largest would count. */}}
    - type: rabbitmq
      authenticationRef:
        name: {{ $release }}-rabbitmq
      metadata:
        {{- /* Over amqp a running job is invisible, and a busy pool would look idle. */}}
        protocol: http
        excludeUnacknowledged: "false"
        mode: QueueLength
        value: {{ int $pool.autoscaling.jobsPerPod | quote }}
        useRegex: "true"
        operation: sum
        queueName: {{ printf `^%s\.(%s)$` (regexQuoteMeta $.Values.settings.namespace) (join "|" $queues) | quote }}
{{- end }}
{{- end }}
