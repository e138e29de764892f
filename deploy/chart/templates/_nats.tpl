{{/* Each has a Secret muster-nats-NAME, and a variable NAME_PASSWORD in the server. */}}
{{- define "muster.natsUsers" -}}
launcher watcher statusd mirror subscriber admin route
{{- end }}

{{- define "muster.natsCertificate" -}}
cert_file: "/secrets/tls/tls.crt", key_file: "/secrets/tls/tls.key"
{{- end }}

{{- define "muster.natsConfig" -}}
server_name: $POD_NAME
port: 4222
http_port: 8222
{{- if .Values.nats.tlsSecret }}
tls { {{- include "muster.natsCertificate" . -}} }
{{- end }}
jetstream {
  store_dir: /data
  sync_interval: always
  max_file_store: {{ .Values.nats.storage }}
  max_memory_store: 64Mi
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: muster
  port: 6222
  no_advertise: true
  authorization {user: route, password: $ROUTE_PASSWORD}
  {{- if .Values.nats.tlsSecret }}
  tls { {{- include "muster.natsCertificate" . }}, ca_file: "/secrets/tls/ca.crt"}
  {{- end }}
  routes: [{{ range until (int .Values.nats.replicas) }}$ROUTE_{{ . }}, {{ end }}]
}
{{- end }}

{{ .Files.Get "files/accounts.conf" }}
{{- end }}
