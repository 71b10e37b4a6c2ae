{{/* Every pool by name, as JSON, with its defaults filled in. It refuses a fleet that would stall. */}}
{{- define "slipway.pools" -}}
{{- $pools := dict -}}
{{- $served := list -}}
{{- range $name, $own := .Values.pools -}}
{{- if $own -}}
  {{- $pool := mergeOverwrite (deepCopy $.Values.poolDefaults) (deepCopy $own) -}}
  {{- $scaling := $pool.autoscaling -}}
  {{- $slots := toJson $pool.stages | eq `["author"]` | ternary 4 1 | mul $pool.concurrency -}}
  {{- $_ := set $scaling "jobsPerPod" ($scaling.jobsPerPod | default $slots) -}}
  {{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) -}}
    {{- fail (printf "pools.%s: minReplicas is above maxReplicas" $name) -}}
  {{- end -}}
  {{- if and (without $pool.stages "source" "author") (gt (int $scaling.jobsPerPod) (mul 3 $slots)) -}}
    {{- fail (printf "pools.%s: a campaign admits only 4 jobs a sandbox slot, so the pool may never grow unless jobsPerPod is %d or less" $name (mul 3 $slots)) -}}
  {{- end -}}
  {{- $served = concat $served $pool.stages -}}
  {{- $_ := set $pools $name $pool -}}
{{- end -}}
{{- end -}}
{{- range list "source" "bootstrap" "contrast" "author" "verify" -}}
  {{- if not (has . $served) -}}
    {{- fail (printf "pools: none does the stage %s, so no campaign could finish" .) -}}
  {{- end -}}
{{- end -}}
{{- toJson $pools -}}
{{- end }}
