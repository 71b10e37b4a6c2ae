{{/* What the restricted level asks of a pod. Takes the id of its user and group. */}}
{{- define "slipway.restrictedPod" -}}
automountServiceAccountToken: false
{{- /* A Service named slipway-x would add SLIPWAY_X_* variables, which are read as settings. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "slipway.restrictedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "slipway.pullSecrets" -}}
imagePullSecrets: [{{ range .Values.image.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
{{- end }}

{{/*
The template of a pod that runs one of Slipway's binaries. Takes root, own (its values), labels, binary,
args and secrets, and may take a volume with the path to work in. A pod that has a graceSec is a service.
One that is no part of the fleet takes its own env and addressFlag.
*/}}
{{- define "slipway.pod" -}}
{{- $values := .root.Values -}}
{{- $isService := hasKey .own "graceSec" -}}
metadata:
  labels:
    {{- merge (dict) .labels (include "slipway.labels" .root | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ $values.serviceAccount.name | default (include "slipway.name" .root) | quote }}
  {{- include "slipway.restrictedPod" 10001 | nindent 2 }}
  {{- include "slipway.pullSecrets" .root | nindent 2 }}
  {{- /* The pause container becomes process 1, and reaps the orphans that git leaves. */}}
  shareProcessNamespace: true
  {{- if $isService }}
  {{- /* After the drain, handing jobs back and deleting sandboxes take up to 14 seconds. */}}
  terminationGracePeriodSeconds: {{ add .own.graceSec 20 }}
  {{- else }}
  restartPolicy: Never
  {{- end }}
  {{- range $key, $value := pick .own "nodeSelector" "tolerations" "affinity" }}
  {{- with $value }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  containers:
    - name: {{ .binary }}
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [/usr/local/bin/{{ .binary }}]
      args:
        {{- range .args }}
        - {{ quote . }}
        {{- end }}
        {{- if $isService }}
        - --concurrency={{ int .own.concurrency }}
        - --grace-sec={{ int .own.graceSec }}
        - --{{ .addressFlag | default "metrics-addr" }}={{ $values.metrics.host }}:{{ int $values.metrics.port }}
        {{- end }}
      workingDir: {{ .path | default "/tmp" }}
      env: {{- .env | default (include "slipway.fleetEnv" .root) | nindent 8 }}
        {{- include "slipway.env" .root | nindent 8 }}
        {{- if not (hasKey $values.settings "cache_limit_gb") }}
        {{- /* A pod whose cache outgrows its volume is evicted, and what is in use cannot be pruned. */}}
        {{- $megabytes := get (dict "M" 1 "G" 1000 "T" 1000000) (regexFind "[MGT]" .own.cacheSize) | mul (regexFind "[0-9]+" .own.cacheSize) }}
        - {name: SLIPWAY_CACHE_LIMIT_GB, value: {{ divf (mul $megabytes 3) 4000 | toJson | quote }}}
        {{- end }}
      {{- with .secrets }}
      envFrom:
        {{- range . }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
      {{- if $isService }}
      ports:
        - {name: metrics, containerPort: {{ int $values.metrics.port }}}
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        timeoutSeconds: 5
      {{- end }}
      resources: {{- toYaml .own.resources | nindent 8 }}
      {{- include "slipway.restrictedContainer" . | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: cache, mountPath: /var/cache/slipway}
        {{- if .volume }}
        - {name: {{ .volume.name }}, mountPath: {{ .path }}}
        {{- end }}
        {{- with $values.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    - {name: cache, emptyDir: {sizeLimit: {{ .own.cacheSize }}}}
    {{- with append $values.volumes .volume | compact }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
