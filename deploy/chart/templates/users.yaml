{{- $pods := list }}
{{- range until (int .Values.statusd.replicas) }}
{{- $pods = append $pods (printf "muster-statusd-%d" .) }}
{{- end -}}
# The command line's tunnel. It only reaches statusd, which then checks the caller.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "muster.metadata" (list . "statusd" "muster-tunnel") }}
rules:
  - {apiGroups: [""], resources: [pods], resourceNames: {{ toJson $pods }}, verbs: [get]}
  - {apiGroups: [""], resources: [pods/portforward], resourceNames: {{ toJson $pods }}, verbs: [create, get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [muster-ca], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "muster.metadata" (list . "statusd" "muster-tunnel") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-tunnel}
{{- /* An empty list is written out, so that applying it removes whatever was there. */}}
subjects:{{ if not .Values.tunnelGroups }} []{{ end }}
  {{- range .Values.tunnelGroups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ toJson . }}}
  {{- end }}
{{- if .Values.keeper.admitUsers }}
---
# The keeper makes its subjects everyone who has rights to pods, and applying it again keeps them.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "muster.metadata" (list . "keeper" "muster-tunnel-users") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-tunnel}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-view
  labels:
    app.kubernetes.io/name: muster
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [podmuster.io], resources: [musterclusters, musterclusters/status], verbs: [get, list, watch]}
---
# Only the launcher writes a status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-edit
  labels:
    app.kubernetes.io/name: muster
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [podmuster.io], resources: [musterclusters], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
