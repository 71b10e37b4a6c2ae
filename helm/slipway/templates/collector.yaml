{{- $collector := dict
  "root" .
  "own" .Values.collector
  "name" "collector"
  "labels" (dict "app.kubernetes.io/component" "collector")
  "binary" "collector"
}}
{{- /* With no claim, /exports cannot be made, so an export to a folder fails and is not lost with the pod. */}}
{{- with .Values.collector.exportClaim }}
{{- $_ := set $collector "volume" (dict "name" "exports" "persistentVolumeClaim" (dict "claimName" .)) }}
{{- $_ := set $collector "path" "/exports" }}
{{- /* The old pod goes first, as the claim may attach to only one node. */}}
{{- $_ := set $collector "strategy" (dict "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1)) }}
{{- end }}
{{- include "slipway.deployment" $collector }}
