{{- range $name, $pool := include "slipway.pools" . | fromJson }}
---
{{ include "slipway.deployment" (dict
  "root" $
  "own" $pool
  "name" (print "worker-" $name)
  "labels" (dict "app.kubernetes.io/component" "worker" "slipway/pool" $name)
  "binary" "worker"
  "args" (list (print "--stages=" (join "," $pool.stages)) (print "--sandboxes=" $.Values.sandbox))
  "secrets" (concat $.Values.existingSecrets $pool.existingSecrets)
  "isScaled" $.Values.keda.enabled
) }}
{{- end }}
