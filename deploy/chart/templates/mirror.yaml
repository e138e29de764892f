{{- if not .Values.nats.external.url }}
# NATS does the copying, so subscribers miss nothing while this pod is away.
apiVersion: apps/v1
kind: Deployment
{{ include "muster.metadata" (list . "mirror") }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "muster.labels" "mirror" | nindent 6 }}
  template:
    {{- include "muster.servicePod" (dict "root" . "name" "mirror" "port" 7423 "args" list) | nindent 4 }}
{{- end }}
