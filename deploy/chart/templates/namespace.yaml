{{- if .Values.renderNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .Release.Namespace }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
