{{- if not .Values.nats.external.url }}
{{- $secrets := list }}
{{- range include "muster.natsUsers" . | splitList " " }}
{{- $secrets = append $secrets (print "muster-nats-" .) }}
---
# The NATS pod fills this once, and applying it again keeps the password.
apiVersion: v1
kind: Secret
{{ include "muster.metadata" (list $ "nats" (last $secrets)) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "muster.metadata" (list . "nats") }}
{{- $rules := printf "- {apiGroups: [\"\"], resources: [secrets], resourceNames: %s, verbs: [get, update]}" (toJson $secrets) }}
{{- include "muster.grant" (dict "root" . "service" "nats" "name" "muster-nats" "namespace" .Release.Namespace "rules" $rules) }}
{{- end }}
