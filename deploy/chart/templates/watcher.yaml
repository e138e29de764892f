{{- define "muster.watcher.rules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [pods/attach], verbs: [get, create]}
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
{{ include "muster.metadata" (list . "watcher") }}
{{- include "muster.grantInScope" (list . "watcher") }}
{{- if or (not .Values.namespaces) .Values.watcher.readNodes }}
{{- $rules := "- {apiGroups: [\"\"], resources: [nodes], verbs: [get, list, watch]}" }}
{{- include "muster.grant" (dict "root" . "service" "watcher" "name" "muster-watcher-nodes" "rules" $rules) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "muster.metadata" (list . "watcher") }}
spec:
  replicas: {{ .Values.watcher.replicas }}
  selector:
    matchLabels:
      {{- include "muster.labels" "watcher" | nindent 6 }}
  template:
    {{- $args := include "muster.scopeArgs" . | fromJsonArray }}
    {{- include "muster.servicePod" (dict "root" . "name" "watcher" "port" 7422 "args" $args) | nindent 4 }}
---
{{ include "muster.budget" (list . "watcher") }}
