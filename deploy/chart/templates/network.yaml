{{/* Takes (list $ COMPONENT INGRESS). A rule with no peers would let everyone in, so it is left out. */}}
{{- define "muster.ingress" }}
{{- $rules := list }}
{{- range $port, $peers := last . }}
{{- if $peers }}
{{- $rules = append $rules (dict "from" $peers "ports" (list (dict "port" (int $port)))) }}
{{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "muster.metadata" (initial .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "muster.labels" (index . 1) | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- include "muster.ingress" (list $ "launcher" (dict "7421" .metricsFrom)) }}
{{- include "muster.ingress" (list $ "watcher" (dict "7422" .metricsFrom)) }}
{{- include "muster.ingress" (list $ "statusd" (dict "7420" .apiFrom "7424" .metricsFrom)) }}
{{- include "muster.ingress" (list $ "keeper" (dict "7425" .metricsFrom)) }}
{{- if not $.Values.nats.external.url }}
{{- $muster := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "muster")) }}
{{- $servers := dict "podSelector" (dict "matchLabels" (include "muster.labels" "nats" | fromYaml)) }}
{{- include "muster.ingress" (list $ "mirror" (dict "7423" .metricsFrom)) }}
{{- include "muster.ingress" (list $ "nats" (dict "4222" (prepend .subscribersFrom $muster) "6222" (list $servers) "8222" .metricsFrom)) }}
{{- end }}
{{- end }}
{{- end }}
