{{- define "muster.statusd.reviewRules" -}}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "muster.statusd.clientCARules" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
{{ include "muster.metadata" (list . "statusd") }}
{{- include "muster.grant" (dict "root" . "service" "statusd" "name" "muster-statusd" "rules" (include "muster.statusd.reviewRules" .)) }}
{{- include "muster.grant" (dict "root" . "service" "statusd" "name" "muster-statusd" "namespace" "kube-system" "rules" (include "muster.statusd.clientCARules" .)) }}
---
apiVersion: v1
kind: Service
{{ include "muster.metadata" (list . "statusd") }}
spec:
  selector:
    {{- include "muster.labels" "statusd" | nindent 4 }}
  ports:
    - {name: api, port: 7420, targetPort: 7420}
---
# A StatefulSet, so that a Role can name its pods.
apiVersion: apps/v1
kind: StatefulSet
{{ include "muster.metadata" (list . "statusd") }}
spec:
  replicas: {{ .Values.statusd.replicas }}
  serviceName: muster-statusd
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "muster.labels" "statusd" | nindent 6 }}
  template:
    {{- $args := list "--auth" "--plain-loopback" "--tunnel-listen=127.0.0.1:7421" }}
    {{- $tlsSecret := .Values.statusd.tlsSecret | default "muster-statusd-tls" }}
    {{- include "muster.servicePod" (dict "root" . "name" "statusd" "port" 7424 "apiPort" 7420 "args" $args "tlsSecret" $tlsSecret) | nindent 4 }}
---
{{ include "muster.budget" (list . "statusd") }}
