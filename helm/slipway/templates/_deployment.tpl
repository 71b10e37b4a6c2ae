{{/* A Deployment and its disruption budget. Takes what slipway.pod does, and name, isScaled and strategy. */}}
{{- define "slipway.deployment" -}}
{{- $selector := include "slipway.selector" .root | fromYaml | merge (dict) .labels -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "slipway.metadata" (list .root .name .labels) | nindent 2 }}
spec:
  {{- /* Under KEDA, a count here would undo its work at every upgrade. */}}
  {{- if not .isScaled }}
  replicas: {{ int .own.replicas }}
  {{- end }}
  {{- with .strategy }}
  strategy: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template: {{- include "slipway.pod" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "slipway.metadata" (list .root .name .labels) | nindent 2 }}
spec:
  maxUnavailable: {{ .own.maxUnavailable }}
  {{- /* While Redis or RabbitMQ is down no pod is ready, and that must not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
