{{/*
One server and its Service. Takes root, name, user, ports (by name), dataPath, and as YAML the rest of its
container; it may take a further volume and its mount. It is ready once the port `main` is open.
*/}}
{{- define "slipway.trialServer" -}}
{{- $own := get .root.Values.trial .name -}}
{{- $labels := dict "app.kubernetes.io/component" .name -}}
{{- $selector := include "slipway.selector" .root | fromYaml | merge (dict) $labels -}}
apiVersion: v1
kind: Service
metadata: {{- include "slipway.metadata" (list .root .name $labels) | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    {{- range $name, $port := .ports }}
    - {name: {{ $name }}, port: {{ $port }}}
    {{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "slipway.metadata" (list .root .name $labels) | nindent 2 }}
spec:
  serviceName: {{ include "slipway.name" .root }}-{{ .name }}
  replicas: 1
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $selector | nindent 8 }}
    spec:
      {{- include "slipway.restrictedPod" .user | nindent 6 }}
      {{- include "slipway.pullSecrets" .root | nindent 6 }}
      containers:
        - name: {{ .name }}
          image: {{ quote $own.image }}
          {{- .container | nindent 10 }}
          ports:
            {{- range $name, $port := .ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          readinessProbe:
            tcpSocket: {port: main}
          resources: {{- toYaml $own.resources | nindent 12 }}
          {{- include "slipway.restrictedContainer" . | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- with .mount }}
            - {{ toJson . }}
            {{- end }}
            - {name: data, mountPath: {{ .dataPath }}}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .volume }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .root.Values.trial.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $own.storage }}}
{{- end }}
