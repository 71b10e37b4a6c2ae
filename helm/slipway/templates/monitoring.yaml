{{- range list "worker" "collector" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "slipway.metadata" (list $ . (dict "app.kubernetes.io/component" .)) | nindent 2 }}
spec:
  clusterIP: None
  {{- /* A pod that is not ready has the metrics that say why. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "slipway.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ . }}
  ports:
    - {name: metrics, port: {{ int $.Values.metrics.port }}, targetPort: metrics}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "slipway.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "slipway.selector" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [worker, collector, serve]}
  podTargetLabels: [slipway/pool]
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- /* The operator's own `service` label would replace that of slipway_service_up. */}}
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "slipway.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "slipway.metadata" (list . "dashboard" .Values.dashboard.labels) | nindent 2 }}
data:
  slipway.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
