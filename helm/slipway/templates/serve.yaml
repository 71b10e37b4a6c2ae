{{- if .Values.serve.enabled }}
{{- $own := .Values.serve }}
{{- $labels := dict "app.kubernetes.io/component" "serve" }}
{{- $claim := required "set serve.datasetClaim, a PersistentVolumeClaim that holds the dataset" $own.datasetClaim }}
{{- $secret := required "set serve.tokenSecret, a Secret whose key `token` the clients must send" $own.tokenSecret }}
{{- $args := list "serve" (print "/datasets/" $own.path) (print "--max-rollouts=" (int $own.maxRollouts)) "--json" }}
{{- with $own.split }}
{{- $args = append $args (print "--split=" .) }}
{{- end }}
{{- /* A rollout lives in one process, so there is never a second pod behind the Service. */}}
{{ include "slipway.deployment" (dict
  "root" .
  "own" (merge (dict "replicas" 1 "maxUnavailable" 1) $own)
  "name" "serve"
  "labels" $labels
  "binary" "producer"
  "args" $args
  "addressFlag" "addr"
  "env" (include "slipway.secretVariable" (list "SLIPWAY_SERVE_TOKEN" $secret "token"))
  "secrets" .Values.existingSecrets
  "volume" (dict "name" "datasets" "persistentVolumeClaim" (dict "claimName" $claim))
  "path" "/datasets"
  "strategy" (dict "type" "Recreate")
) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "slipway.metadata" (list . "serve" $labels) | nindent 2 }}
spec:
  selector:
    {{- include "slipway.selector" . | nindent 4 }}
    {{- toYaml $labels | nindent 4 }}
  ports:
    {{- /* The ServiceMonitor looks for this name. Rollouts and metrics share the port. */}}
    - {name: metrics, port: 8321, targetPort: metrics}
{{- end }}
