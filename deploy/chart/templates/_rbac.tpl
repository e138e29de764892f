{{/* Gives a service rules in one namespace, or with "" in all. Takes a dict of root, service, name, namespace and rules. */}}
{{- define "muster.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "muster.grantMetadata" . }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "muster.grantMetadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: muster-{{ .service }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{- define "muster.grantMetadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "muster.labels" .service | nindent 4 }}
{{- end }}

{{/* Gives a service the rules "muster.SERVICE.rules" wherever clusters may be launched. Takes (list $ SERVICE). */}}
{{- define "muster.grantInScope" -}}
{{- $root := first . }}
{{- $service := last . }}
{{- range $root.Values.namespaces | default (list "") }}
{{- include "muster.grant" (dict "root" $root "service" $service "name" (print "muster-" $service) "namespace" . "rules" (include (printf "muster.%s.rules" $service) $root)) }}
{{- end }}
{{- end }}

{{/* The flag that goes with those rights, as a JSON list. */}}
{{- define "muster.scopeArgs" -}}
[{{ with .Values.namespaces }}"--namespaces={{ join "," . }}"{{ end }}]
{{- end }}
