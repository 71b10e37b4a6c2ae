{{/* At most 30 characters, so that the name of a pool's autoscaler fits in 63. */}}
{{- define "slipway.name" -}}
{{- $name := contains "slipway" .Release.Name | ternary .Release.Name (print .Release.Name "-slipway") | replace "." "-" -}}
{{- if gt (len $name) 30 -}}
{{ trunc 23 $name }}-{{ sha256sum $name | trunc 6 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end }}

{{- define "slipway.selector" -}}
app.kubernetes.io/name: slipway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "slipway.labels" -}}
{{ include "slipway.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root, what follows the release's name, and any further labels. */}}
{{- define "slipway.metadata" -}}
{{- $root := first . -}}
name: {{ list (include "slipway.name" $root) (index . 1) | compact | join "-" }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "slipway.labels" $root | nindent 2 }}
  {{- range slice . 2 | compact }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
