{{/* Names are fixed, because the command line finds statusd by name. */}}
{{- define "muster.labels" -}}
app.kubernetes.io/name: muster
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ COMPONENT), or (list $ COMPONENT NAME) for another name than muster-COMPONENT. */}}
{{- define "muster.metadata" -}}
metadata:
  name: {{ if eq (len .) 3 }}{{ last . }}{{ else }}muster-{{ index . 1 }}{{ end }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "muster.labels" (index . 1) | nindent 4 }}
{{- end }}

{{/* What every pod's spec has. Takes (list $ COMPONENT). */}}
{{- define "muster.placement" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $values.podSecurityContext | nindent 2 }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "muster.labels" (last .) | nindent 14 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "muster.container" -}}
image: {{ .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* For a container with a port named http. */}}
{{- define "muster.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{/*
The pod template of a NATS client. Takes a dict of root, name, port, args, and optionally podConfig and caConfigMap.
The port has the health checks and the metrics. For a service with an API, it also takes apiPort and tlsSecret.
*/}}
{{- define "muster.servicePod" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .name -}}
{{- $external := $values.nats.external -}}
{{- $credentials := ternary $external.credentials "password" (not (empty $external.url)) -}}
{{- if and $external.url $values.nats.tlsSecret }}
{{- fail "nats.tlsSecret is for the chart's own servers; with nats.external.url, set nats.external.caSecret" }}
{{- end -}}
{{- $ca := ternary (include "muster.natsTLSSecret" .root) $external.caSecret (empty $external.url) -}}
{{- $annotations := $values.podAnnotations -}}
{{- /* The file is read once, so a change must replace the pods. */ -}}
{{- with .podConfig }}
{{- $annotations = merge (dict "podmuster.io/config" (toYaml . | sha256sum)) ($annotations | default dict) }}
{{- end -}}
metadata:
  labels:
    {{- include "muster.labels" .name | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if eq .name "mirror" }}
  automountServiceAccountToken: false
  {{- else }}
  serviceAccountName: muster-{{ .name }}
  {{- end }}
  {{- include "muster.placement" (list .root .name) | nindent 2 }}
  containers:
    - name: {{ .name }}
      {{- include "muster.container" .root | nindent 6 }}
      args:
        - {{ .name }}
        {{- if .apiPort }}
        - --listen=:{{ .apiPort }}
        - --monitor-listen=:{{ .port }}
        {{- else }}
        - --listen=:{{ .port }}
        {{- end }}
        - --log-level={{ $values.logLevel }}
        - {{ printf "--nats=%s" ($external.url | default (include "muster.natsURL" .root)) | quote }}
        - --replicas={{ $values.nats.replicas }}
        {{- if eq $credentials "password" }}
        - --nats-user={{ .name }}
        - --nats-password-file=/secrets/nats/password
        {{- else if eq $credentials "creds" }}
        - --nats-creds=/secrets/nats/creds
        {{- end }}
        {{- if $ca }}
        - --nats-ca=/secrets/nats-ca/ca.crt
        {{- end }}
        {{- if .tlsSecret }}
        - --tls-cert=/secrets/tls/tls.crt
        - --tls-key=/secrets/tls/tls.key
        {{- end }}
        {{- if .podConfig }}
        - --pod-config=/config/pods/template.yaml
        {{- end }}
        {{- range concat .args ($own.extraArgs | default list) }}
        - {{ quote . }}
        {{- end }}
      {{- if .caConfigMap }}
      env:
        - {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/config/ca"}
      {{- end }}
      ports:
        - {name: http, containerPort: {{ .port }}}
        {{- with .apiPort }}
        - {name: api, containerPort: {{ . }}}
        {{- end }}
      {{- include "muster.probes" . | nindent 6 }}
      resources:
        {{- toYaml $own.resources | nindent 8 }}
      volumeMounts:
        {{- if ne $credentials "none" }}
        - {name: nats, mountPath: /secrets/nats, readOnly: true}
        {{- end }}
        {{- if $ca }}
        - {name: nats-ca, mountPath: /secrets/nats-ca, readOnly: true}
        {{- end }}
        {{- if .tlsSecret }}
        - {name: tls, mountPath: /secrets/tls, readOnly: true}
        {{- end }}
        {{- if .podConfig }}
        - {name: pod-config, mountPath: /config/pods, readOnly: true}
        {{- end }}
        {{- if .caConfigMap }}
        - {name: ca, mountPath: /config/ca, readOnly: true}
        {{- end }}
  volumes:
    {{- if ne $credentials "none" }}
    {{- /* Naming the key holds the pod back until the Secret has been filled. */}}
    - name: nats
      secret:
        secretName: muster-nats-{{ .name }}
        items: [{key: {{ $credentials }}, path: {{ $credentials }}}]
    {{- end }}
    {{- if $ca }}
    {{- /* The Secret may hold the server's key too. */}}
    - name: nats-ca
      secret:
        secretName: {{ quote $ca }}
        items: [{key: ca.crt, path: ca.crt}]
    {{- end }}
    {{- with .tlsSecret }}
    - name: tls
      secret:
        secretName: {{ quote . }}
        items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
    {{- end }}
    {{- if .podConfig }}
    - name: pod-config
      configMap: {name: muster-pod-config}
    {{- end }}
    {{- with .caConfigMap }}
    - name: ca
      configMap: {name: {{ quote . }}}
    {{- end }}
{{- end }}

{{/* The Service has an address of its own, so a restarted server is found with no wait for DNS. */}}
{{- define "muster.natsURL" -}}
tls://muster-nats.{{ .Release.Namespace }}.svc:4222
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "muster.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "muster.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "muster.labels" (last .) | nindent 6 }}
{{- end }}
