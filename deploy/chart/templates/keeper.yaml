{{- define "muster.keeper.rules" -}}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [list, watch]}
{{- end }}

{{- define "muster.keeper.clusterRules" -}}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, watch]}
{{- end }}

{{/* Takes a dict of secrets and admitsUsers. */}}
{{- define "muster.keeper.ownRules" -}}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson .secrets }}, verbs: [get, update]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [muster-ca], verbs: [get, update]}
{{- if .admitsUsers }}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [muster-tunnel-users], verbs: [get, update]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles], resourceNames: [muster-tunnel], verbs: [bind]}
{{- end }}
{{- end }}

{{/* The names by which a Service is reached, port-forwards included, with commas. Takes (list $ SERVICE EXTRA_NAMES). */}}
{{- define "muster.hosts" -}}
{{- $service := index . 1 }}
{{- $inNamespace := print $service "." (first .).Release.Namespace }}
{{- $hosts := list $service $inNamespace (print $inNamespace ".svc") (print $inNamespace ".svc.cluster.local") "localhost" "127.0.0.1" "::1" }}
{{- concat $hosts (last .) | join "," }}
{{- end }}

{{- $secrets := list "muster-ca" }}
{{- $args := list (print "--muster-namespace=" .Release.Namespace) }}
{{- if not .Values.statusd.tlsSecret }}
{{- $secrets = append $secrets "muster-statusd-tls" }}
{{- $args = append $args (print "--certificate=muster-statusd-tls=" (include "muster.hosts" (list . "muster-statusd" .Values.statusd.extraNames))) }}
{{- end }}
{{- if not .Values.nats.external.url }}
{{- if not .Values.nats.tlsSecret }}
{{- $names := prepend .Values.nats.extraNames (printf "*.muster-nats-peers.%s.svc" .Release.Namespace) }}
{{- $secrets = append $secrets "muster-nats-tls" }}
{{- $args = append $args (print "--certificate=muster-nats-tls=" (include "muster.hosts" (list . "muster-nats" $names))) }}
{{- end }}
{{- range include "muster.natsUsers" . | splitList " " }}
{{- $secrets = append $secrets (print "muster-nats-" .) }}
{{- $args = append $args (print "--passwords=muster-nats-" .) }}
{{- end }}
{{- end }}
{{- if .Values.keeper.admitUsers }}
{{- $args = concat $args (list "--tunnel-binding=muster-tunnel-users") (include "muster.scopeArgs" . | fromJsonArray) }}
{{- end }}

{{- range $secrets }}
---
# The keeper fills this, and applying it again keeps what it holds.
apiVersion: v1
kind: Secret
{{ include "muster.metadata" (list $ "keeper" .) }}
{{- end }}
---
# The keeper puts the CA's certificate here, for those who may read no key.
apiVersion: v1
kind: ConfigMap
{{ include "muster.metadata" (list . "keeper" "muster-ca") }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "muster.metadata" (list . "keeper") }}
{{- $rules := include "muster.keeper.ownRules" (dict "secrets" $secrets "admitsUsers" .Values.keeper.admitUsers) }}
{{- include "muster.grant" (dict "root" . "service" "keeper" "name" "muster-keeper-objects" "namespace" .Release.Namespace "rules" $rules) }}
{{- if .Values.keeper.admitUsers }}
{{- include "muster.grantInScope" (list . "keeper") }}
{{- include "muster.grant" (dict "root" . "service" "keeper" "name" "muster-keeper-cluster-roles" "rules" (include "muster.keeper.clusterRules" .)) }}
{{- end }}
---
# One is enough. While it is away, the certificates stay valid for weeks, and only new users wait.
apiVersion: apps/v1
kind: Deployment
{{ include "muster.metadata" (list . "keeper") }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "muster.labels" "keeper" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "muster.labels" "keeper" | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: muster-keeper
      {{- include "muster.placement" (list . "keeper") | nindent 6 }}
      containers:
        - name: keeper
          {{- include "muster.container" . | nindent 10 }}
          args:
            - keeper
            - --listen=:7425
            - --log-level={{ .Values.logLevel }}
            {{- range concat $args .Values.keeper.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 7425}
          {{- include "muster.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.keeper.resources | nindent 12 }}
