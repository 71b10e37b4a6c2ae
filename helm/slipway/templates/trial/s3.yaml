{{- define "slipway.trialS3" -}}
{{- $secret := print (include "slipway.name" .) "-trial" -}}
command: [weed]
workingDir: /data
args:
  - server
  - -dir=/data
  {{- /* Only S3 asks for a key, so the other parts stay on loopback. */}}
  - -ip=127.0.0.1
  - -ip.bind=127.0.0.1
  - -s3
  - -s3.ip.bind=0.0.0.0
  - -s3.port.iceberg=0
  - -master.telemetry=false
  - -master.volumeSizeLimitMB=256
  - -volume.max=0
env:
  {{- include "slipway.secretVariable" (list "AWS_ACCESS_KEY_ID" $secret "AWS_ACCESS_KEY_ID") | nindent 2 }}
  {{- include "slipway.secretVariable" (list "AWS_SECRET_ACCESS_KEY" $secret "AWS_SECRET_ACCESS_KEY") | nindent 2 }}
{{- end }}

{{- if .Values.trial.enabled }}
{{- include "slipway.trialServer" (dict
  "root" .
  "name" "s3"
  "user" 1000
  "ports" (dict "main" 8333)
  "dataPath" "/data"
  "container" (include "slipway.trialS3" .)
) }}
{{- end }}
