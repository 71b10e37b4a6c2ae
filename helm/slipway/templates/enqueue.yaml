{{- if .Values.enqueue.enabled }}
{{- $own := .Values.enqueue }}
{{- if not (or .Values.collector.exportClaim (dig "output" "destination" "" $own.campaign | hasPrefix "s3://")) }}
{{- fail "enqueue.campaign.output.destination must be an s3:// URL, unless collector.exportClaim is set" }}
{{- end }}
{{- if dig "execution" "sandbox" .Values.sandbox $own.campaign | ne .Values.sandbox }}
{{- fail (printf "enqueue.campaign.execution.sandbox must be %s, the only one that the workers offer" .Values.sandbox) }}
{{- end }}
{{- $files := merge (dict "campaign.yaml" (toYaml $own.campaign)) $own.files }}
{{- $filesName := print "campaign-" (toJson $files | sha256sum | trunc 8) }}
{{- $labels := dict "app.kubernetes.io/component" "enqueue" }}
{{- $pod := include "slipway.pod" (dict
  "root" .
  "own" $own
  "labels" $labels
  "binary" "producer"
  "args" (list "enqueue" "--config=campaign.yaml" "--json" (empty $own.schedule | ternary "" "--update") | compact)
  "secrets" .Values.existingSecrets
  "volume" (dict "name" "campaign" "configMap" (dict "name" (print (include "slipway.name" .) "-" $filesName)))
  "path" "/campaign"
) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "slipway.metadata" (list . $filesName $labels) | nindent 2 }}
data: {{- toYaml $files | nindent 2 }}
---
apiVersion: batch/v1
{{- if $own.schedule }}
kind: CronJob
metadata: {{- include "slipway.metadata" (list . "update" $labels) | nindent 2 }}
spec:
  schedule: {{ quote $own.schedule }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 8
      template: {{- $pod | nindent 8 }}
---
apiVersion: batch/v1
{{- end }}
kind: Job
{{- /* A Job's pod cannot be edited, so a change makes a new Job. Enqueued twice, a campaign is unchanged. */}}
metadata: {{- include "slipway.metadata" (list . (print "enqueue-" (sha256sum $pod | trunc 8)) $labels) | nindent 2 }}
spec:
  {{- /* Enough to outlast the first start of a trial's servers. */}}
  backoffLimit: 8
  template: {{- $pod | nindent 4 }}
{{- end }}
